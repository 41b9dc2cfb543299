"""Opening a data set: a manifest, a folder in a known layout, or a public set by name."""

import itertools
import os
from dataclasses import replace
from pathlib import Path

from ..common.errors import FileError
from ..common.files import PathLike
from ..manifests.labels import SPLIT_NAMES
from ..manifests.lists import member_sets, read_list
from ..manifests.manifest import Manifest
from ..manifests.samples import Sample
from . import documents, photos, user_folders
from .tree import Entries, Layout, Tree, subfolders

PUBLIC_SETS = {layout.name: layout for layout in (*documents.LAYOUTS, *photos.LAYOUTS)}
_OWN_LISTS = ("manifest.jsonl", "manifest.csv")
_COCO_LISTS = ("annotations.json", "_annotations.coco.json")
_WRAPPER_DEPTH = 2  # archives often unpack into a folder or two of their own


def _split_folders(tree: Tree) -> list[tuple[Path, Layout]]:
    folders = [folder for folder in subfolders(tree.root) if folder.name.casefold() in SPLIT_NAMES]
    return [(folder, layout) for folder in folders if (layout := _layout_of(Tree(folder)))]


def _within(name: str, entries: Entries, **fields: str) -> Entries:
    """The entries of one part of a set, kept apart from the other parts' by a prefix."""
    for entry in entries:
        if isinstance(entry, Sample):
            entry = replace(entry, group=f"{name}/{entry.group}", **fields)  # type: ignore[arg-type]
        yield replace(entry, id=f"{name}/{entry.id}")


def _read_split_folders(tree: Tree) -> Entries:
    for folder, layout in _split_folders(tree):
        yield from _within(folder.name, layout.read(Tree(folder)), split=SPLIT_NAMES[folder.name.casefold()])


def _list_in(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _read_coco_folder(tree: Tree) -> Entries:
    return read_list(_list_in(tree.root, _COCO_LISTS) or tree.root).entries()


def _layout_of(tree: Tree) -> Layout | None:
    coco = Layout("COCO", lambda tree: _list_in(tree.root, _COCO_LISTS), _read_coco_folder)
    layouts = (
        *PUBLIC_SETS.values(),
        *user_folders.LAYOUTS,
        coco,
        Layout("split folders", _split_folders, _read_split_folders),
    )
    return next((layout for layout in layouts if layout.recognise(tree)), None)


def recognise(folder: Path, depth: int = _WRAPPER_DEPTH) -> list[tuple[Path, Layout | None]]:
    """The data sets at or just below a folder: each a root with its layout, or a manifest with None."""
    if manifest := _list_in(folder, _OWN_LISTS):
        return [(manifest, None)]
    if layout := _layout_of(Tree(folder)):
        return [(folder, layout)]
    return [found for below in subfolders(folder) for found in recognise(below, depth - 1)] if depth else []


def _locate(data: PathLike) -> Path:
    path = Path(data)
    named = Path(os.environ.get("FORGERYZOO_DATA", "data"), path)
    if path.exists() or named.exists():
        return path if path.exists() else named
    if layout := PUBLIC_SETS.get(path.parts[0].casefold()) or PUBLIC_SETS.get(path.name.casefold()):
        raise FileError(path, f"not found; get it from {layout.offered_at} and give its folder, or put it at {named}")
    raise FileError(path, "no such file or folder; check the path")


def open_data(data: PathLike | Manifest) -> Manifest:
    if isinstance(data, Manifest):
        return data
    path = _locate(data)
    if members := member_sets(path):
        if any(map(member_sets, members.values())):
            raise FileError(path, "names a file that names further sets; list those here")
        parts = (_within(name, open_data(member).entries(), source=name) for name, member in members.items())
        return Manifest.collect(path.stem, itertools.chain.from_iterable(parts))
    found = recognise(path.resolve()) if path.is_dir() else [(path, None)]
    if not found:
        raise FileError(path, "no known layout; use images/ with masks/, authentic/ with forged/, or a manifest")
    if len(found) > 1:
        names = ", ".join(os.path.relpath(root, path.resolve()) for root, _ in found[:6])
        raise FileError(path, f"holds several data sets ({names}); name one")
    root, layout = found[0]
    try:
        manifest = Manifest.collect(path.resolve().name, layout.read(Tree(root))) if layout else read_list(root)
    except (KeyError, IndexError, ValueError, TypeError, SyntaxError) as error:
        form = layout.name if layout else "a manifest"
        raise FileError(root, f"its annotations are not as expected for {form} ({error!r})") from error
    if not manifest.samples:
        cause = f" ({manifest.problems[0]})" if manifest.problems else ""
        raise FileError(path, f"holds no usable samples{cause}")
    manifest.public_set = layout.name if layout and layout.offered_at else None
    return manifest


def open_pictures(data: PathLike | Manifest, refuse_labels: bool = False) -> Manifest:
    """A data set or, from a folder in no known layout, every picture in it as authentic.

    With `refuse_labels`, subfolders or a list are refused, as they may be labels that we cannot read.
    """
    if isinstance(data, Manifest) or not Path(data).is_dir() or recognise(Path(data)):
        return open_data(data)
    root = Path(data).resolve()
    tree = Tree(Tree(root).folder(*user_folders.IMAGE_FOLDERS) or root)
    if not (images := tree.images()):
        raise FileError(data, "holds no images or PDFs")
    lists = [path for path in root.iterdir() if path.suffix.lower() in (".csv", ".json", ".jsonl")]
    if refuse_labels and (lists or len({image.parent for image in images}) > 1):
        sign = lists[0].name if lists else "its subfolders"
        raise FileError(
            data, f"{sign} may hold labels; give a manifest, or sort the images into authentic/ and forged/"
        )
    return Manifest.collect(root.name, user_folders.authentic_pages(tree, images, []))
