"""Opening a data set: a manifest, a folder in a known layout, or a public set by name."""

import csv
import glob
import os
import re
from pathlib import Path

from ..common.errors import FileError
from ..common.files import PathLike
from ..manifests.choices import Choices
from ..manifests.conventions import settle_frames
from ..manifests.labels import mentioned_label
from ..manifests.lists import member_sets, read_list
from ..manifests.manifest import Manifest
from .listing import Listing, head, is_image
from .recognition import PUBLIC_SETS, SIDECARS, apply_own_splits, recognise, within
from .tree import IMAGE_FOLDERS, Layout, Tree
from .user_folders import authentic_pages

_FORGED_BY_US = re.compile(r"\d{5}-[\w-]*-\d+-(forged|authentic)\.\w+$")
_TRANSCRIPT = re.compile(r'"text"\s*:|^(\d+,){8}[^\d,]', re.MULTILINE)
_ANNOTATION_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".txt", ".xlsx", ".npy", ".npz")


def _locate(data: PathLike) -> Path:
    path = Path(data)
    named = Path(os.environ.get("FORGERYZOO_DATA", "data"), path)
    if path.exists() or named.exists():
        return path if path.exists() else named
    # An archive may have unpacked into a folder of its own, between the set's name and its part.
    wrapped = [found for at in (path, named) for found in at.parent.glob(f"*/{glob.escape(at.name)}")]
    if path.parts[0].casefold() in PUBLIC_SETS and len(path.parts) > 1 and wrapped:
        return min(wrapped, key=lambda found: ("fakes" not in found.parent.name, found))
    if layout := PUBLIC_SETS.get(path.parts[0].casefold()) or PUBLIC_SETS.get(path.name.casefold()):
        raise FileError(path, f"not found; get it from {layout.offered_at} and give its folder, or put it at {named}")
    raise FileError(path, "no such file or folder; check the path")


def _joined(path: Path, members: dict[str, Path], options: str) -> Manifest:
    if any(map(member_sets, members.values())):
        raise FileError(path, "names a file that names further sets; list those here")
    parts = {name: open_data(f"{member}{options}") for name, member in members.items()}
    entries = (entry for name, part in parts.items() for entry in within(name, part.entries(), source=name))
    manifest = Manifest.collect(path.stem, entries, any(part.synthetic for part in parts.values()))
    manifest.files = [str(path), *(file for part in parts.values() for file in part.files)]
    return manifest


def _read_layout(tree: Tree, layout: Layout) -> Manifest:
    manifest = Manifest.collect(tree.listing.root.name, layout.read(tree))
    if layout.offered_at:
        manifest.public_set = layout.name
        return manifest
    if (
        layout is not SIDECARS
        and not any(s.forged and s.localised for s in manifest.samples)
        and SIDECARS.recognise(tree)
    ):
        return _read_layout(tree, SIDECARS)
    apply_own_splits(tree, manifest.samples)
    manifest.synthetic = all(_FORGED_BY_US.search(sample.id) for sample in manifest.samples)
    return manifest


def _read_folder(path: Path, listing: Listing, found: list[tuple[Path, Layout | None]]) -> Manifest:
    if not found:
        known = "images/ with masks/, authentic/ with forged/, COCO, LabelMe, YOLO, Pascal VOC or a manifest"
        raise FileError(path, f"no known layout; use {known}, or name its folders with @forged=NAME,authentic=NAME")
    if len(found) > 1:
        names = ", ".join(os.path.relpath(root, listing.root) for root, _ in found[:6])
        raise FileError(path, f"holds several data sets ({names}); name one")
    root, layout = found[0]
    manifest = _read_layout(Tree(root, listing), layout) if layout else read_list(root, listing.choices)
    listing.use_samples(manifest.samples)
    listing.use([*manifest.files, *(listing.below(root.parent / "sources") if manifest.synthetic else ())])
    unused = listing.unused()
    if manifest.public_set:  # its own tables and spare masks are known
        unused = [
            p for p in unused if is_image(p) and not re.search("(?i)mask|_gt|SegmentationC", str(p)[len(str(root)) :])
        ]
    manifest.problems += listing.left_out(unused, strict=layout is not None and not manifest.public_set)
    return manifest


def _open(path: Path, choices: Choices, listing: Listing | None = None) -> Manifest:
    try:
        if path.is_dir():
            listing = listing or Listing(path.resolve(), choices)
            manifest = _read_folder(path, listing, recognise(Tree(listing.root, listing)))
        else:
            manifest = read_list(path, choices)
    except (LookupError, ValueError, TypeError, SyntaxError, csv.Error) as error:
        raise FileError(path, f"its annotations are not as expected ({error!r})") from error
    if not manifest.samples:
        cause = f" ({manifest.problems[0]})" if manifest.problems else ""
        raise FileError(path, f"holds no usable samples{cause}")
    for sample in manifest.samples if choices.mask_rule else ():
        sample.mask_rule = str(choices.mask_rule)
    if choices.frame or not manifest.synthetic:
        # The code that made the public sets reads pixels as they are stored.
        settle_frames(manifest.samples, choices.frame, "stored" if manifest.public_set else None)
    return manifest


def open_data(data: PathLike | Manifest) -> Manifest:
    """Options may follow a path, as in `scans@mask_rule=dark,ignore=drafts`."""
    if isinstance(data, Manifest):
        return data
    given, choices = Choices.parse(data)
    if members := member_sets(path := _locate(given)):
        return _joined(path, members, os.fspath(data).removeprefix(given))
    return _open(path, choices)


def _may_hold_labels(path: Path, wary: bool) -> bool:
    """Annotations in a form that we do not read. Transcripts of a page's text are none."""
    if path.suffix.lower() not in _ANNOTATION_SUFFIXES:
        return False
    text = head(path).decode(errors="replace")
    if any(mentioned_label(name) for name in re.findall(r'(?i)"(?:label|name|class)"\s*:\s*"(.*?)"', text)):
        return True
    if _TRANSCRIPT.search(text):
        return False
    if path.suffix.lower() == ".txt":
        return wary and bool(re.search(r"(?im)\.(jpe?g|png|tiff?|pdf)\b|\A(\s*[\d.]+[ ,\t]){4}", text))
    return wary or any(map(mentioned_label, set(re.findall(r"[A-Za-z-]+", text))))


def open_pictures(data: PathLike | Manifest, refuse_labels: bool = False) -> Manifest:
    """A data set or, from a folder in no known layout, every picture in it as authentic.

    Files and folders that speak of forgeries are refused. With `refuse_labels`, so are all that might be labels.
    """
    if isinstance(data, Manifest):
        return data
    given, choices = Choices.parse(data)
    if not Path(given).is_dir():
        return open_data(data)
    listing = Listing(Path(given).resolve(), choices)
    if recognise(whole := Tree(listing.root, listing)):
        return _open(Path(given), choices, listing)
    tree = whole.below(whole.folder(*IMAGE_FOLDERS) or listing.root)
    if not (images := tree.images()):
        raise FileError(given, "holds no images or PDFs")
    listing.use(images)
    unused, folders = listing.unused(), {image.parent for image in images}
    signs = [path for path in unused[:: len(unused) // 200 + 1] if _may_hold_labels(path, refuse_labels)]
    signs += [folder for folder in sorted(folders) if any(map(mentioned_label, whole.parents(folder / "x")))]
    if signs or (refuse_labels and len(folders) > 1):
        sign = whole.id(signs[0]) if signs else "its subfolders"
        settle = f", or add @ignore={sign.partition('/')[0]}" if signs else ""
        raise FileError(
            given, f"{sign} may hold labels; give a manifest, or sort the images into authentic/ and forged/{settle}"
        )
    return Manifest.collect(
        listing.root.name, [*authentic_pages(tree, images, []), *listing.left_out(unused, refuse_labels)]
    )
