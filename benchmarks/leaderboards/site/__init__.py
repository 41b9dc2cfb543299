"""The leaderboard as one HTML file with everything inside it."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ....datamodules.common.markup import data_uri, templates
from ...metrics.examples import example_path, merit, pick_examples
from ..ranking import Board, Row
from ..tables import brief_metrics, heading, interval, number
from .plots import board_plots

_HERE = Path(__file__).parent


def _examples(row: Row, paths: dict[int, Path]) -> list[dict[str, str]]:
    found = []
    if path := paths.get(id(row.result)):
        for kind, records in pick_examples(row.result["records"], len(row.result["records"])).items():
            for place, record in enumerate(records):
                picture = example_path(path, kind, place)
                # A link in a submitted folder must not pull some other file into the page.
                if not picture.is_file() or picture.is_symlink() or picture.parent.is_symlink():
                    break
                caption = "{}: {} {:.2f}".format(kind.capitalize(), *merit(record))
                found.append(
                    {"id": record["id"], "caption": caption, "uri": data_uri(picture.read_bytes(), "image/jpeg")}
                )
    return found


def _breakdown(board: Board, way: str) -> dict[str, Any] | None:
    """Each model's pixel metric in each part or, if no model has one, its recall."""
    parts = {label: part["images"] for row in board.rows for label, part in row.result["breakdowns"][way].items()}
    for metric in (board.metric, "pixel_f1", "image_recall"):
        rows = {
            row.label: [row.result["breakdowns"][way].get(label, {}).get("metrics", {}).get(metric) for label in parts]
            for row in board.rows
        }
        if len(parts) > 1 and any(
            figure and figure["value"] is not None for found in rows.values() for figure in found
        ):
            return {"way": way, "metric": metric, "parts": parts, "rows": rows}
    return None


def _cited(board: Board) -> list[dict[str, Any]]:
    """Papers' figures for this public set and protocol."""
    split, tables = board.split, yaml.safe_load((_HERE / "cited.yaml").read_text(encoding="utf-8"))
    return [
        table
        for table in tables
        if (table["set"], table["protocol"]) == (split["public_set"], board.protocol["name"])
        and table.get("part", split["data"]) == split["data"]
    ]


def render_site(boards: Sequence[Board], paths: dict[int, Path]) -> str:
    """`paths` gives, by the `id` of a result, its file, beside which its example pictures lie."""
    templates(_HERE).filters.update(heading=heading, number=number, interval=interval, data_uri=data_uri)
    return (
        templates(_HERE)
        .get_template("index.html")
        .render(
            boards=boards,
            brief_metrics=brief_metrics,
            plots=board_plots,
            breakdown=_breakdown,
            examples=functools.partial(_examples, paths=paths),
            cited=_cited,
        )
    )
