"""COCO's JSON, as CVAT, Label Studio and Roboflow export it."""

import functools
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from ..common.errors import FileError
from ..common.files import find_files, read_bytes
from .choices import Choices
from .labels import forged_categories, split_in
from .outlines import runs_of
from .tables import Row


def is_coco(path: Path) -> bool:
    """Panoptic and caption files have the same outer form, and mark no regions."""
    data = read_bytes(path)
    outer = b'"images"' in data and b'"annotations"' in data
    return outer and b'"segments_info"' not in data and b'"caption"' not in data


def subset_of(path: Path) -> str:
    """`train` of `instances_train.json`."""
    return path.stem.rpartition("_")[2]


def _finder(path: Path, folder: str) -> Callable[[str], str]:
    """Exports name an image by its place in the tool's own store, or leave out its subset's folder."""
    root = path.parent.parent if path.parent.name.casefold() == "annotations" else path.parent
    subset = subset_of(path)

    @functools.cache
    def by_name() -> dict[str, list[Path]]:
        images = defaultdict(list)
        for image in find_files(root):
            if split_in([subset]) is None or split_in(image.relative_to(root).parts) in (None, split_in([subset])):
                images[image.name].append(image)
        return images

    def find(written: str) -> str:
        name = written.replace("\\", "/")
        places = (root / folder / subset, root / subset, root / folder, path.parent, root)
        if found := next((place / name for place in places if (place / name).is_file()), None):
            return str(found)
        namesakes = by_name().get(PurePosixPath(name).name, [])
        if len(namesakes) > 1:
            raise FileError(path, f"'{written}' is not there, and several images have its name; correct `file_name`")
        return str(namesakes[0]) if namesakes else written

    return find


def _forged_ids(path: Path, coco: dict[str, Any], choices: Choices) -> set[Any]:
    categories = coco.get("categories", [])
    used = {annotation.get("category_id") for annotation in coco["annotations"]}
    names = {key: str(key) for key in used} | {category["id"]: str(category["name"]) for category in categories}
    # Roboflow adds a root above the categories, named after the project.
    declared = {str(category["name"]) for category in categories} - {c.get("supercategory") for c in categories}
    forged = forged_categories(path, {names[key] for key in used}, declared, choices)
    return {key for key, name in names.items() if name in forged}


def _add_region(row: dict[str, Any], annotation: dict[str, Any]) -> None:
    outline = annotation.get("segmentation")
    row["label"] = True
    if isinstance(outline, dict):
        if row["runs"] and row["canvas"] != outline["size"]:
            raise ValueError(f"the run-length masks of {row['image']} differ in size")
        row["runs"].append(runs_of(outline))
        row["canvas"] = outline["size"]
    elif outline and outline != [[]]:
        row["polygons"] += [ring for ring in (outline if isinstance(outline[0], list) else [outline]) if len(ring) > 4]
    elif annotation.get("bbox"):
        left, top, width, height = map(float, annotation["bbox"])
        (left, right), (top, bottom) = sorted((left, left + width)), sorted((top, top + height))
        row["polygons"].append([left, top, right, bottom])


def coco_rows(path: Path, coco: dict[str, Any], folder: str, forged: Container[Any] | Choices) -> Iterator[Row]:
    """An image with no annotation of a forged category is authentic. `forged` holds their ids, or helps find them."""
    find, ids = (
        _finder(path.parent.resolve() / path.name, folder),
        _forged_ids(path, coco, forged) if isinstance(forged, Choices) else forged,
    )
    rows = {
        str(image["id"]): {
            "image": find(image["file_name"]),
            "label": False,
            "canvas": [image.get("height"), image.get("width")],
            "polygons": [],
            "runs": [],
        }
        for image in coco["images"]
    }
    if len(rows) < len(coco["images"]):
        raise FileError(path, "two images have one `id`, as after joining exports; number them anew")
    for annotation in coco["annotations"]:
        if str(annotation["image_id"]) not in rows:
            raise FileError(path, f"an annotation belongs to image {annotation['image_id']}, which is not listed")
        if annotation.get("category_id") in ids:
            _add_region(rows[str(annotation["image_id"])], annotation)
    return enumerate(rows.values(), 1)
