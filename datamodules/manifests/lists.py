"""Files that list samples: our manifests, tables, COCO, and the lists of other tools."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.errors import FileError
from ..common.files import IMAGE_SUFFIXES, check_format, read_json, read_text
from .choices import Choices
from .coco import coco_rows
from .columns import BLANKS, IMAGE_COLUMNS, NO_MASK
from .manifest import FORMAT, VERSION, Manifest
from .rows import samples_from_rows
from .samples import Problem
from .tables import Row, csv_rows, jsonl_rows


def _pair_row(image: str, mask: str) -> dict[str, Any]:
    if mask.isdecimal():
        return {"image": image, "label": mask}
    return {"image": image, "mask": mask, "label": None if mask.casefold() in (*BLANKS, *NO_MASK) else True}


def _json_rows(path: Path, choices: Choices) -> Iterator[Row]:
    content = read_json(path)
    if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
        yield from coco_rows(path, content, "images", choices)
        return
    if not isinstance(content, list):
        raise FileError(path, "neither a list of samples, nor COCO, nor names with the paths of sets")
    for number, entry in enumerate(content, 1):
        if isinstance(entry, dict):
            yield number, entry
        elif not (isinstance(entry, list) and len(entry) == 2 and all(isinstance(x, str) for x in entry)):
            raise FileError(path, f"entry {number} is neither an object nor an [image, mask] pair")
        else:
            yield number, _pair_row(*entry)


def _text_rows(path: Path) -> Iterator[Row]:
    """TruFor's `image,mask` and `image` lines, and CAT-Net's `image,mask,JPEG copy`."""
    lines = [[cell.strip() for cell in cells] for cells in csv.reader(read_text(path).splitlines())]
    first = next((cells[0] for cells in lines if any(cells)), "")
    if Path(first).suffix.lower() not in IMAGE_SUFFIXES or "\t" in first:
        yield from csv_rows(path, IMAGE_COLUMNS)
        return
    for number, cells in enumerate(lines, 1):
        if len(cells) > 1 and any(cells):
            yield number, _pair_row(*cells[:2])
        elif any(cells):
            # Only the file's name tells what bare paths are.
            label = {"real": 0, "fake": 1}.get(path.stem.rpartition("_")[2].lower())
            yield number, {"image": cells[0], "label": label}


def _trufor_pair(path: Path) -> list[Path]:
    """`X_fake.txt` and `X_real.txt` are the halves of one published split."""
    if found := re.fullmatch(r"(.*)_(fake|real)\.txt", path.name):
        return [half for kind in ("fake", "real") if (half := path.with_name(f"{found[1]}_{kind}.txt")).exists()]
    return [path]


def member_sets(path: Path) -> dict[str, Path]:
    """By name, the sets in one of IMDLBenCo's test suites or training mixes. Empty for any other file."""
    if path.suffix.lower() != ".json" or not path.is_file() or path.stat().st_size > 1 << 16:
        return {}
    content = read_json(path)
    if isinstance(content, list) and all(
        str(entry).startswith(("['ManiDataset'", "['JsonDataset'")) for entry in content
    ):
        content = {f"{number}-{Path(entry[-1]).stem}": entry[-1] for number, entry in enumerate(content, 1)}
    if not isinstance(content, dict) or not all(isinstance(place, str) for place in content.values()):
        return {}
    return {
        name: path.parent / place if (path.parent / place).exists() else Path(place) for name, place in content.items()
    }


def read_list(path: Path, choices: Choices) -> Manifest:
    header: dict[str, Any] = {}

    def rows() -> Iterator[Row]:
        suffix = path.suffix.lower()
        if suffix in (".csv", ".tsv"):
            yield from csv_rows(path, IMAGE_COLUMNS)
        elif suffix == ".json":
            yield from _json_rows(path, choices)
        elif suffix == ".txt":
            for half in _trufor_pair(path):
                yield from _text_rows(half)
        elif suffix == ".jsonl":
            for number, row in jsonl_rows(path):
                if "version" in row and "format" in row and "image" not in row:
                    check_format(path, row, FORMAT, VERSION)
                    header.update(row)
                elif header:  # its masks were looked at when it was written
                    yield number, {"mask_rule": "bright"} | row
                else:
                    yield number, row
        else:
            raise FileError(path, "not a data set; give a folder, or a .jsonl, .csv, .json or .txt manifest")

    entries = samples_from_rows(path, rows(), choices)
    entries += [Problem(**problem) for problem in header.get("problems", [])]
    name = path.resolve().parent.name if path.stem == "manifest" else re.sub("_(fake|real)$", "", path.stem)
    manifest = Manifest.collect(header.get("name", name), entries, header.get("synthetic", False))
    manifest.subject = header.get("subject")
    manifest.files = [str(half.resolve()) for half in _trufor_pair(path)]
    return manifest
