"""The same example images across a board's models."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..metrics.examples import examples_folder, merit, picture_name
from ..metrics.records import Record
from .ranking import Board
from .standings import Row


class Picture(NamedTuple):
    title: str
    caption: str
    whole: Path
    close_up: Path | None


class Example(NamedTuple):
    record: Record
    references: list[Picture]
    """The image and its truth."""
    maps: dict[str, Picture]
    """By model."""


def _files(result: Path) -> dict[str, Path]:
    """A link in a submitted folder must not pull some other file into the site."""
    folder = examples_folder(result)
    entries = os.scandir(folder) if folder.is_dir() and not folder.is_symlink() else ()
    return {entry.name: Path(entry.path) for entry in entries if entry.is_file(follow_symlinks=False)}


def _truth(record: Record) -> str:
    if not record["label"]:
        return "authentic"
    return str(record.get("kind", "forged")) if record.get("tp", 0) + record.get("fn", 0) else "forged"


def examples_of(board: Board, paths: Mapping[int, Path]) -> list[Example]:
    """Of each model's first run. `paths` gives each result's file by the result's `id`."""
    rows = [runs[0] for runs in board.models.values() if not runs[0].floor and id(runs[0].result) in paths]
    files = {row.name: _files(paths[id(row.result)]) for row in rows}

    def picture(row: Row, place: int, shows: str, title: str, caption: str) -> Picture | None:
        record, own = row.records[place], files[row.name]
        whole, close_up = (
            own.get(picture_name(record, shows, close)) if "truth" in record else None for close in (False, True)
        )
        return Picture(title, caption, whole, close_up) if whole else None

    def example(place: int) -> Example | None:
        maps = {
            row.model: one for row in rows if (one := picture(row, place, "map", row.name, merit(row.records[place])))
        }
        first = next(row for row in rows if row.model in maps)
        record = first.records[place]
        image, truth = (
            picture(first, place, "image", "Image", ""),
            picture(first, place, "truth", "Truth", _truth(record)),
        )
        return Example(record, [image, truth], maps) if image and truth else None

    shown = Counter(
        place
        for row in rows
        if files[row.name]
        for record, place in {r["truth"]: (r, n) for n, r in enumerate(row.records) if "truth" in r}.values()
        if picture_name(record, "map", False) in files[row.name]
    )
    common = [place for place, count in sorted(shown.items()) if count == max(shown.values())]
    return sorted(filter(None, map(example, common)), key=lambda found: -found.record["label"])
