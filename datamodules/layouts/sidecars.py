"""Exports with an annotation file for each image: LabelMe, Pascal VOC and YOLO."""

import base64
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..common.errors import FileError
from ..common.files import read_bytes, read_json, read_text
from ..images.decoding import opened
from ..images.masks import Polygon
from ..manifests.geometry import geometries
from ..manifests.labels import forged_categories, split_in
from ..manifests.outlines import as_canvas, as_polygons, runs_of
from ..manifests.samples import Problem
from ..manifests.tables import read_yaml
from .listing import head
from .tree import Entries, Tree, stem
from .user_folders import authentic_pages, pages

Region = Polygon | str | None
"""An outline, run-lengths, or a mark that has no area."""
_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_SNIFFED = 200


@dataclass
class _Sheet:
    canvas: tuple[int, int] | None
    frame: str | None = None
    marks: list[tuple[str, Region]] = field(default_factory=list)


def _labelme_region(shape: dict[str, Any], canvas: tuple[int, int] | None, path: Path) -> Region:
    points, kind = np.array(shape["points"], float), shape.get("shape_type") or "polygon"
    if kind == "rectangle":
        return [*points.min(0).tolist(), *points.max(0).tolist()]
    if kind == "circle":
        angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        points = points[0] + np.linalg.norm(points[1] - points[0]) * np.stack([np.cos(angles), np.sin(angles)], 1)
    elif kind == "mask" and canvas:
        with opened(base64.b64decode(shape["mask"]), path) as image:
            rows, columns = np.nonzero(np.asarray(image.convert("L")))
        mask, (left, top) = np.zeros(canvas, bool), points.min(0).astype(int)
        mask[(rows + top).clip(0, canvas[0] - 1), (columns + left).clip(0, canvas[1] - 1)] = True
        return runs_of(mask)
    return None if len(points) < 3 or kind in ("linestrip", "points") else points.round(2).ravel().tolist()


def _labelme(tree: Tree, files: dict[Path, Path]) -> tuple[Callable[[Path], _Sheet], list[str]]:
    def read(image: Path) -> _Sheet:
        content = read_json(files[image])
        canvas = as_canvas([content.get("imageHeight"), content.get("imageWidth")])
        marks = [(str(shape["label"]), _labelme_region(shape, canvas, files[image])) for shape in content["shapes"]]
        return _Sheet(canvas, "upright", [*marks, *((k, None) for k, on in (content.get("flags") or {}).items() if on)])

    return read, []


def _voc(tree: Tree, files: dict[Path, Path]) -> tuple[Callable[[Path], _Sheet], list[str]]:
    def region(item: ElementTree.Element) -> Region:
        if outline := [float(n.text or "") for n in item.iterfind("polygon//*") if re.fullmatch(r"[xy]\d*", n.tag)]:
            return outline
        return [float(item.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax")]

    def read(image: Path) -> _Sheet:
        root = ElementTree.fromstring(read_bytes(files[image]))
        canvas = as_canvas([root.findtext("size/height"), root.findtext("size/width")])
        return _Sheet(canvas, None, [(item.findtext("name", "").strip(), region(item)) for item in root.iter("object")])

    return read, []


def _class_names(tree: Tree) -> dict[int, str]:
    """From the set's own folder or, for one split of an export, from the folder above."""
    above = sorted(tree.root.parent.glob("data.yaml")) if split_in([tree.root.name]) else []
    for path in [*tree.files(".yaml", ".yml"), *above]:
        if re.search(rb"\bnames\W*:", head(path)):
            tree.listing.use([path])
            names = read_yaml(path)["names"]
            return {int(k): str(name) for k, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    lists = [path for path in tree.listing.below(tree.root) if path.name.casefold() in _CLASS_LISTS]
    tree.listing.use(lists)
    if len(names := {tuple(map(str.strip, read_text(path).strip().splitlines())) for path in lists}) > 1:
        raise FileError(lists[0], "another list names the classes differently; keep one")
    return dict(enumerate(names.pop())) if names else {}


def _yolo(tree: Tree, files: dict[Path, Path]) -> tuple[Callable[[Path], _Sheet], list[str]]:
    names, sizes = _class_names(tree), geometries(map(str, files))

    def read(image: Path) -> _Sheet:
        size = sizes[str(image)]
        sheet = _Sheet(None if isinstance(size, FileError) else size.upright, "upright")
        for line in filter(None, map(str.split, read_text(files[image]).splitlines())):
            number, points = int(float(line[0])), np.array(line[1:], float).reshape(-1, 2)
            if len(points) < 2 or np.abs(points - 0.5).max() > 1:
                raise ValueError("a line is not a class and then shares of the image's size")
            if len(points) == 2:
                points = np.stack([points[0] - points[1] / 2, points[0] + points[1] / 2])
            region = (points * sheet.canvas[::-1]).round(2).ravel().tolist() if sheet.canvas else None
            sheet.marks.append((names.get(number, str(number)), region))
        return sheet

    return read, list(names.values())


_FORMATS = {
    "LabelMe": (".json", rb'"shapes"\s*:', _labelme),
    "Pascal VOC": (".xml", rb"<annotation[\s>]", _voc),
    "YOLO": (".txt", rb"\A(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t]+-?[01]?\.?\d+([eE][-+]?\d+)?){4,}\s*?(\n|\Z)", _yolo),
}


def formats_in(tree: Tree) -> list[str]:
    def present(suffix: str, sign: bytes) -> bool:
        files = tree.files(suffix)
        stems = {stem(image) for image in tree.images()} if files else ()
        filled = (path for path in files if stem(path) in stems and path.is_file() and path.stat().st_size)
        return any(re.search(sign, head(path)) for path, _ in zip(filled, range(_SNIFFED), strict=False))

    return [name for name, (suffix, sign, _) in _FORMATS.items() if present(suffix, sign)]


def _pair(tree: Tree, images: list[Path], files: list[Path]) -> dict[Path, Path]:
    """Beside the image, or in a folder of the same shape. An annotation that fits no single image is refused."""
    by_stem = defaultdict(list)
    for image in images:
        by_stem[stem(image)].append(image)
    pairs = tree.pair(images, files)
    for path in sorted({*files} - {*pairs.values()}):
        if any(image not in pairs for image in by_stem.get(stem(path), ())):
            raise FileError(path, "several images or annotations have this name; add @ignore=FOLDER for the others")
    return {image: path for image, path in pairs.items() if stem(image) == stem(path)}


def _sheets(files: dict[Path, Path], read: Callable[[Path], _Sheet], form: str) -> Iterator[tuple[Path, _Sheet]]:
    for image, path in files.items():
        try:
            sheet = read(image)
            as_polygons([region for _, region in sheet.marks if isinstance(region, list)])
        except (LookupError, ValueError, TypeError, AttributeError, OverflowError, SyntaxError) as error:
            raise FileError(path, f"not as expected of {form} ({error}); correct it, or export it again") from error
        yield image, sheet


def read_sidecars(tree: Tree) -> Entries:
    """An image with no annotation, in a folder where others have one, is authentic."""
    form, *others = formats_in(tree)
    suffix, _, prepare = _FORMATS[form]
    if others:
        raise FileError(tree.root, f"holds both {form} and {others[0]} annotations; add @ignore=*{suffix} or the like")
    images = tree.images()
    files = _pair(tree, images, tree.files(suffix))
    tree.listing.use(files.values())
    read, declared = prepare(tree, files)
    sheets = dict(_sheets(files, read, form))
    used = {name for sheet in sheets.values() for name, _ in sheet.marks}
    forged = forged_categories(tree.root, used, declared, tree.choices)

    def across_splits(image: Path) -> tuple[str, ...]:
        return tuple(name for name in tree.parents(image) if not split_in([name]))

    annotated, edits, authentic = set(map(across_splits, files)), [], []
    for image in images:
        sheet, label = sheets.get(image, _Sheet(None)), tree.label(*tree.parents(image))
        regions = [region for name, region in sheet.marks if name in forged]
        polygons, runs = ([region for region in regions if isinstance(region, kind)] or None for kind in (list, str))
        if polygons or runs:
            yield tree.sample(image, True, polygons=polygons, runs=runs, canvas=sheet.canvas, frame=sheet.frame)
        elif regions or label:
            yield Problem(tree.id(image), "no area is annotated; counted as forged with no mask")
            yield from pages(tree, image, True)
        elif label is False or across_splits(image) in annotated:
            authentic.append(image)
        edits += [image] if regions or label else []
    yield from authentic_pages(tree, authentic, edits)
