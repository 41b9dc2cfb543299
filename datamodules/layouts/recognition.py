"""Which layout a folder is in, and the splits that its owner made."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from ..common.errors import FileError
from ..common.files import read_text
from ..manifests.coco import is_coco, subset_of
from ..manifests.labels import SPLIT_NAMES, split_in
from ..manifests.lists import read_list
from ..manifests.samples import SPLITS, Sample
from . import documents, photos
from .listing import FORGE_LEDGER
from .sidecars import formats_in, read_sidecars
from .tree import Entries, Layout, Tree
from .user_folders import authentic_pages, has_label_folder, has_masked_images, labelled_folders, pages

PUBLIC_SETS = {layout.name: layout for layout in (*documents.LAYOUTS, *photos.LAYOUTS)}
SIDECARS = Layout("an annotation file for each image", formats_in, read_sidecars)
_OWN_LISTS = ("manifest.jsonl", "manifest.csv")
_COCO_LISTS = ("annotations.json", "_annotations.coco.json")
_WRAPPER_DEPTH = 2  # archives often unpack into a folder or two of their own
_MOST_COCO_FILES = 20


def within(name: str, entries: Entries, **fields: str) -> Entries:
    """The entries of one part of a set, kept apart from the other parts' by a prefix."""
    for entry in entries:
        if isinstance(entry, Sample):
            entry = replace(entry, group=f"{name}/{entry.group}", **fields)  # type: ignore[arg-type]
        yield replace(entry, id=f"{name}/{entry.id}")


def _split_folders(tree: Tree) -> list[tuple[Path, Layout]]:
    folders = [folder for folder in tree.subfolders() if folder.name.casefold() in SPLIT_NAMES]
    return [(folder, layout) for folder in folders if (layout := _layout_of(tree.below(folder)))]


def _read_split_folders(tree: Tree) -> Entries:
    read = dict(_split_folders(tree))
    for folder in (folder for folder in tree.subfolders() if folder.name.casefold() in SPLIT_NAMES):
        if folder in read:
            entries = read[folder].read(tree.below(folder))
        elif (label := tree.choices.label(folder.name)) is not None:
            entries = (
                page for image in tree.below(folder).images() for page in pages(tree.below(folder), image, label)
            )
        else:
            continue  # and the listing refuses its images
        yield from within(folder.name, entries, split=SPLIT_NAMES[folder.name.casefold()])


def _coco_files(tree: Tree) -> list[Path]:
    near = [path for path in tree.files(".json") if "/".join(tree.parents(path)).casefold() in ("", "annotations")]
    usual = [path for path in near if tree.id(path).casefold() in _COCO_LISTS]
    return usual[:1] or (list(filter(is_coco, near)) if len(near) <= _MOST_COCO_FILES else [])


def _read_coco(tree: Tree) -> Entries:
    listed: dict[str, Path] = {}
    for path in _coco_files(tree):
        tree.listing.use([path])
        for entry in read_list(path, tree.choices).entries():
            if isinstance(entry, Sample):
                if listed.setdefault(entry.image, path) != path:
                    raise FileError(path, f"lists images of {listed[entry.image].name} too; add @ignore= with one name")
                if Path(entry.image).is_relative_to(tree.root) and entry.page is None:
                    entry.id = entry.group = tree.id(Path(entry.image))
                entry.split = entry.split or split_in([subset_of(path)])
            yield entry
    folders, unlisted = {Path(image).parent for image in listed}, []
    for image in (image for image in tree.images() if str(image) not in listed):
        if (label := tree.label(*tree.parents(image))) is not None:
            yield from pages(tree, image, label)
        elif image.parent in folders:
            unlisted.append(image)
    tree.listing.use(unlisted)
    if tree.choices.unmasked == "authentic":
        yield from authentic_pages(tree, unlisted, [])
    else:
        yield from tree.without_label(unlisted, "the annotations do not list it")


def _layout_of(tree: Tree) -> Layout | None:
    layouts = (
        *PUBLIC_SETS.values(),
        Layout("images and masks", has_masked_images, labelled_folders),
        Layout("COCO", _coco_files, _read_coco),
        Layout(
            "class folders", lambda tree: has_label_folder(tree, True) and not _split_folders(tree), labelled_folders
        ),
        Layout("split folders", _split_folders, _read_split_folders),
        Layout("authentic images", lambda tree: has_label_folder(tree, False), labelled_folders),
    )
    return next((layout for layout in layouts if layout.recognise(tree)), None)


def _sets_in(tree: Tree, depth: int) -> list[tuple[Path, Layout | None]]:
    lists = {tree.id(path).casefold(): path for path in tree.files(".jsonl", ".csv")}
    if manifest := next((lists[name] for name in _OWN_LISTS if name in lists), None):
        return [(manifest, None)]
    if (tree.root / FORGE_LEDGER).exists():
        raise FileError(tree.root, "`forge` did not finish here; run the same command again")
    if layout := _layout_of(tree):
        return [(tree.root, layout)]
    return [found for below in tree.subfolders() for found in _sets_in(tree.below(below), depth - 1)] if depth else []


def recognise(tree: Tree) -> list[tuple[Path, Layout | None]]:
    """The data sets at or just below a folder: each a root with its layout, or a manifest with None."""
    return _sets_in(tree, _WRAPPER_DEPTH) or ([(tree.root, SIDECARS)] if formats_in(tree) else [])


def _listed_splits(tree: Tree) -> dict[str, str]:
    """By path and by name, from `train.txt` and its like, in the root or in Pascal VOC's `ImageSets/`."""
    lists = [p for p in tree.files(".txt") if tree.parents(p)[:1] in ((), ("ImageSets",))]
    tree.listing.use(path for path in lists if path.stem in ("trainval", "default"))  # all images, which says nothing
    lists = [path for path in lists if path.stem.casefold() in SPLIT_NAMES]
    splits: dict[str, str] = {}
    for path in sorted(lists, key=lambda path: SPLITS.index(SPLIT_NAMES[path.stem.casefold()])):
        tree.listing.use([path])
        for line in filter(None, map(str.strip, read_text(path).splitlines())):
            named = re.match(r"(.*?)\.(jpe?g|png|tiff?|webp|bmp|pdf)\b", line, re.IGNORECASE)  # a label may follow
            parts = PureWindowsPath(named[1] if named else line).parts
            splits.update(("/".join(parts[at:]), SPLIT_NAMES[path.stem.casefold()]) for at in range(len(parts)))
    return splits


def apply_own_splits(tree: Tree, samples: list[Sample]) -> None:
    """Those that lists give, or folders such as `images/train/`."""
    listed = _listed_splits(tree)
    if any(sample.split for sample in samples):
        return
    paths = [sample.id.rpartition(".")[0].split("/") for sample in samples]
    splits = [split_in(parts[:-1]) for parts in paths]
    if listed:
        tails = (["/".join(parts[at:]) for at in range(len(parts))] for parts in paths)
        splits = [
            next((listed[t] for t in names if t in listed), own) for names, own in zip(tails, splits, strict=True)
        ]
    if listed or sum(map(bool, splits)) > len(samples) / 2:  # one folder among many may hold pictures of trains
        for sample, split in zip(samples, splits, strict=True):
            sample.split = split
