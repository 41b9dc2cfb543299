"""The leaderboard as one page, whose boards and models each have an address."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ....datamodules.common.hashing import digest
from ....datamodules.common.markup import data_uri, templates
from ...metrics.formulas import LOWER_IS_BETTER
from ...metrics.marks import SUBJECTS
from ...metrics.result_file import file_name
from ..curves import board_plots, styles
from ..gallery import Example
from ..overviews import Overview, grouped
from ..ranking import ORIGINS, Board
from ..standings import standings
from ..tables import brief_metrics, group_folder, interval, leading_metrics, number
from ..wording import MEANINGS, explanation, heading
from .drawing import layout

_HERE = Path(__file__).parent
_MOST_PICTURE_BYTES_IN_THE_PAGE = 12 << 20


def _tests(board: Board) -> dict[str, Any]:
    """For the page's script, by metric: the rows' order and ranks, and a triangle of p-values in thousandths."""
    places, found = {row.name: place for place, row in enumerate(board.rows)}, {}
    for metric, standing in standings(board.rows, board.metrics).items():
        triangle = [[1000] * place for place in range(len(places))]
        for test in standing.comparisons:
            first, second = sorted((places[test.better], places[test.worse]))
            triangle[second][first] = int(1000 * test.p_value)
        found[metric] = {
            "order": [places[row.name] for row in standing.order],
            "ranks": [standing.ranks.get(name) for name in places],
            "p": triangle,
            "tooFew": any(test.too_few for test in standing.comparisons),
            "lower": metric in LOWER_IS_BETTER,
        }
    return found


def _breakdown(board: Board, way: str) -> dict[str, Any] | None:
    """Each model's pixel metric in each part or, if no model has one, its recall."""
    parts = {label: part["images"] for row in board.rows for label, part in row.result["breakdowns"][way].items()}
    for metric in (board.metric, "pixel_f1", "image_recall") if len(parts) > 1 else ():
        figures = [
            [row.result["breakdowns"][way].get(label, {}).get("metrics", {}).get(metric) for label in parts]
            for row in board.rows
        ]
        if any(figure and figure["value"] is not None for found in figures for figure in found):
            return {"metric": metric, "parts": parts, "figures": figures}
    return None


@functools.cache
def _papers() -> list[dict[str, Any]]:
    import yaml

    return yaml.safe_load((_HERE / "cited.yaml").read_text(encoding="utf-8"))


def _cited(board: Board) -> list[dict[str, Any]]:
    """Papers' figures for this public set and protocol."""
    split = board.split
    return [
        table
        for table in (_papers() if split["public_set"] else ())
        if (table["set"], table["protocol"]) == (split["public_set"], board.protocol["name"])
        and table.get("part", split["data"]) == split["data"]
    ]


def _pictures(examples: Mapping[str, list[Example]]) -> tuple[dict[Path, str], dict[str, bytes]]:
    """Each picture's address, and the files to write if there are too many to go inside the page."""
    shown = [one for found in examples.values() for e in found for one in (*e.references, *e.maps.values())]
    contents = {path: path.read_bytes() for one in shown for path in (one.whole, one.close_up) if path}
    if sum(map(len, contents.values())) <= _MOST_PICTURE_BYTES_IN_THE_PAGE:
        return {path: data_uri(content, "image/jpeg") for path, content in contents.items()}, {}
    names = {path: f"examples/{digest(content)}.jpg" for path, content in contents.items()}
    return names, {names[path]: content for path, content in contents.items()}


@functools.cache
def _template() -> Any:
    environment = templates(_HERE).overlay(optimized=False)  # for one rendering, optimising costs more than it saves
    environment.filters.update(heading=heading, number=number, interval=interval, slug=file_name)
    return environment.get_template("index.html")


def _overviews(boards: Sequence[Board]) -> Iterator[Overview]:
    for alike in grouped(boards, lambda board: (group_folder(board), board.origin, board.metric)):
        for metric in dict.fromkeys(name for board in alike for name in leading_metrics(board)):
            yield Overview([board for board in alike if metric in board.metrics], metric)


def site_files(
    boards: Sequence[Board], examples: Mapping[str, list[Example]], exports: Sequence[str]
) -> dict[str, bytes | str]:
    """`examples` are by a board's anchor, and `exports` the files that the page links to."""
    downloads = defaultdict(list)
    for name in exports:
        downloads[name.rpartition(".")[0]].append(name.rpartition(".")[2])
    overviews, (addresses, pictures) = list(_overviews(boards)), _pictures(examples)
    page = _template().render(
        boards=boards,
        subjects={
            title: found
            for subject, title in (SUBJECTS | {None: "Other sets"}).items()
            if (found := [overview for overview in overviews if overview.boards[0].subject == subject])
        },
        styles=styles(boards),
        examples=examples,
        addresses=addresses,
        downloads=downloads,
        origins=ORIGINS,
        lower=LOWER_IS_BETTER,
        group_folder=group_folder,
        explanation=explanation,
        meaning=MEANINGS.get,
        brief_metrics=brief_metrics,
        tests=_tests,
        plots=board_plots,
        layout=layout,
        breakdown=_breakdown,
        cited=_cited,
    )
    return {**pictures, "index.html": page}
