"""Users' own folders: images with masks, and folders named after a label."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import FileError
from ..common.files import read_text
from ..images.reading import Document
from ..manifests.conventions import label_by_masks, rule_of
from ..manifests.labels import forged_categories
from ..manifests.samples import Problem, Sample
from .tree import IMAGE_FOLDERS, MASK_FOLDERS, Entries, Tree, bare_stem, stem

_MASK_TAG = re.compile(r"[_. -](gt|masks?)$", re.IGNORECASE)


def pages(tree: Tree, image: Path, forged: bool, group: str = "") -> list[Sample]:
    """Every page of a PDF or TIFF takes the file's label."""
    count, name = 1, tree.id(image)
    if image.suffix.lower() in (".pdf", ".tif", ".tiff"):
        with contextlib.suppress(FileError):  # reported when the sample is read
            count = len(Document(image))
    if count == 1:
        return [tree.sample(image, forged, group=group)]
    return [Sample(f"{name}#{n}", str(image), forged, group=group or name, page=n) for n in range(1, count + 1)]


def authentic_pages(tree: Tree, images: list[Path], edits: list[Path]) -> Entries:
    """An original shares its group with the edit of the same name."""
    twins = tree.pair(images, edits)
    for image in images:
        yield from pages(tree, image, False, tree.id(twins[image]) if image in twins else "")


def _masks_among(tree: Tree, images: Sequence[Path]) -> set[Path]:
    """Those in a folder of masks, and those named as `a_mask.png` is beside `a.jpg`."""
    tagged = [image for image in images if _MASK_TAG.search(image.stem)]
    stems = {(image.parent, stem(image)) for image in images} if tagged else ()
    beside = {image for image in tagged if (image.parent, bare_stem(image)) in stems}
    return beside | {i for i in images if any(name.casefold() in MASK_FOLDERS for name in tree.parents(i)[1:])}


def _mask_folder(tree: Tree) -> list[Path]:
    tagged = [f.name for f in tree.subfolders() if _MASK_TAG.search(f.name) and "edge" not in f.name.casefold()]
    return next(filter(None, map(tree.images, (*MASK_FOLDERS, *tagged))), [])


def _unlabelled(tree: Tree, masks: list[Path]) -> list[Path]:
    """The images that only masks can label: those of `images/`, or else the loose ones."""
    if images := tree.images(*IMAGE_FOLDERS):
        return images if masks or _masks_among(tree, images) else []
    loose = [image for image in tree.images() if not tree.parents(image)]
    return loose if _masks_among(tree, loose) or tree.pair(loose, masks) else []


def has_masked_images(tree: Tree) -> bool:
    return bool(_unlabelled(tree, _mask_folder(tree)))


def has_label_folder(tree: Tree, label: bool) -> bool:
    return any(tree.label(folder.name) is label for folder in tree.subfolders())


def _check_label_map(tree: Tree) -> None:
    """CVAT lists a mask's classes beside it. A mask is read whole, so all must be forgeries."""
    for path in (path for path in tree.files(".txt") if tree.id(path) == "labelmap.txt"):
        tree.listing.use([path])
        names = {line.partition(":")[0] for line in read_text(path).splitlines() if ":" in line and line[0] != "#"}
        names -= {"background"}
        if others := names - forged_categories(path, names, names, tree.choices):
            raise FileError(path, f"the masks also mark '{min(others)}', which is not forged; export COCO instead")


def _pair(tree: Tree, images: list[Path], masks: list[Path]) -> dict[Path, Path]:
    """A mask in the subfolder of other images is theirs, whatever its name."""
    places = {tree.place(image) for image in images} - {()}
    pairs = tree.pair(images, masks).items()
    return {i: mask for i, mask in pairs if tree.place(mask) not in places or tree.place(mask) == tree.place(i)}


def labelled_folders(tree: Tree, rule: str | None = None) -> Entries:
    masks = _mask_folder(tree)
    plain = _unlabelled(tree, masks)
    sorted_out = [i for f in tree.subfolders() if tree.label(f.name) is not None for i in tree.below(f).images()]
    tree.listing.use([*masks, *plain, *sorted_out])
    inner = _masks_among(tree, [*plain, *sorted_out])
    masks, plain = [*masks, *sorted(inner)], [image for image in plain if image not in inner]
    forged, authentic = (
        [image for image in sorted_out if image not in inner and tree.label(*tree.parents(image)) is label]
        for label in (True, False)
    )
    _check_label_map(tree)
    pairs = _pair(tree, [*plain, *forged], masks)
    rule = tree.choices.mask_rule or rule or rule_of(list(map(str, masks)))
    yield from label_by_masks([tree.sample(i, True, pairs[i], mask_rule=rule) for i in plain if i in pairs])
    unmasked: list[Path] = []
    for image in (image for image in plain if image not in pairs):
        if (label := tree.label(*tree.parents(image))) is not None or tree.choices.unmasked == "authentic":
            (forged if label else authentic).append(image)
        else:
            unmasked.append(image)
    yield from tree.without_label(unmasked, "no single mask has its name")
    for image in forged:
        yield from tree.forgery(image, pairs.get(image), mask_rule=rule) if masks else pages(tree, image, True)
    yield from authentic_pages(tree, authentic, list(dict.fromkeys([*pairs, *forged])))
    spare = sorted({*masks} - {*pairs.values()})
    of_authentic = _pair(tree, authentic, spare)
    for entry in label_by_masks([tree.sample(i, False, mask, mask_rule=rule) for i, mask in of_authentic.items()]):
        if isinstance(entry, Sample) and entry.forged:
            yield Problem(entry.id, "counted as authentic by its folder, though a mask of its name marks pixels")
    for mask in sorted({*spare} - {*of_authentic.values()}):
        yield Problem(tree.id(mask), "no single image has this mask's name", skipped=True)
