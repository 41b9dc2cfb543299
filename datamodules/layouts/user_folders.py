"""The layouts of users' own folders."""

import contextlib
from pathlib import Path

from ..common.errors import FileError
from ..images.reading import Document
from ..manifests.labels import AUTHENTIC_WORDS, FORGED_WORDS, label_by_masks
from ..manifests.samples import Problem, Sample
from .tree import Entries, Layout, Tree, subfolders

IMAGE_FOLDERS = ("images", "image", "imgs", "img")
MASK_FOLDERS = ("masks", "mask", "gt", "groundtruth", "ground_truth")


def _pages(tree: Tree, image: Path, forged: bool, group: str = "") -> list[Sample]:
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
        yield from _pages(tree, image, False, tree.id(twins[image]) if image in twins else "")


def images_and_masks(tree: Tree, rule: str = "bright") -> Entries:
    images, masks = tree.images(*IMAGE_FOLDERS), tree.images(*MASK_FOLDERS)
    pairs = tree.pair(images, masks)
    yield from label_by_masks([tree.sample(image, True, mask, mask_rule=rule) for image, mask in pairs.items()])
    for image in images:
        if image not in pairs:
            message = "no single mask has its name; add one, empty if the image is authentic"
            yield Problem(tree.id(image), message, skipped=True)
    for mask in sorted(set(masks) - set(pairs.values())):
        yield Problem(tree.id(mask), "no single image has this mask's name", skipped=True)
    yield from authentic_pages(tree, tree.images(*AUTHENTIC_WORDS), images)


def _class_folders(tree: Tree) -> Entries:
    def below(words: tuple[str, ...]) -> list[Path]:
        return [i for folder in subfolders(tree.root) if folder.name.casefold() in words for i in Tree(folder).images()]

    forged, masks = below((*FORGED_WORDS, "after")), tree.images(*MASK_FOLDERS)
    pairs = tree.pair(forged, masks)
    for image in forged:
        yield from tree.forgery(image, pairs.get(image)) if masks else _pages(tree, image, True)
    yield from authentic_pages(tree, below((*AUTHENTIC_WORDS, "before")), forged)


LAYOUTS = (
    Layout("class folders", lambda tree: tree.folder(*FORGED_WORDS, "after"), _class_folders),
    Layout("images and masks", lambda t: t.folder(*IMAGE_FOLDERS) and t.folder(*MASK_FOLDERS), images_and_masks),
    Layout(
        "authentic images",
        lambda tree: [folder.name.casefold() in AUTHENTIC_WORDS for folder in subfolders(tree.root)] == [True],
        _class_folders,
    ),
)
