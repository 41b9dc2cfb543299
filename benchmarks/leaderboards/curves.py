"""A board's plots as numbers, for the site and the paper to draw, and the style that a model has in both."""

import colorsys
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..metrics.formulas import Weighted
from ..metrics.records import as_rows
from .overviews import Score
from .ranking import Board
from .standings import Row
from .wording import heading

# Okabe and Ito's colours, which people with colour blindness can tell apart, and more that show on white and on black.
_COLOURS = ("#1f83c9", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#9467e0", "#999933", "#e0457b")
_DASHES = ((), (5, 2), (2, 1), (6, 2, 2, 2))
_GREY = "#8a929c"
_AXES = {
    "jpeg": "JPEG quality",
    "resize": "Scale factor",
    "blur": "Blur, sigma in pixels",
    "noise": "Noise, sigma in grey levels",
    "crop": "JPEG quality after cropping",
    "messenger": "Messenger's longest side in pixels",
}
_WORSE_AS_THEY_RISE = ("blur", "noise")


class Style(NamedTuple):
    number: int
    colour: str
    dashes: tuple[float, ...]


def styles(boards: Sequence[Board]) -> dict[str, Style]:
    """By model. Beyond the palette, hues lie a golden angle apart and dashes tell near ones apart."""
    found = {}
    for number, (floor, model) in enumerate(sorted({(row.floor, row.model) for b in boards for row in b.rows})):
        made = "#" + "".join(f"{round(255 * part):02x}" for part in colorsys.hls_to_rgb(number * 0.382 % 1, 0.47, 0.6))
        colour, dashes = (*_COLOURS[number : number + 1], made)[0], _DASHES[number // len(_COLOURS) % len(_DASHES)]
        found[model] = Style(number, _GREY, (3, 3)) if floor else Style(number, colour, dashes)
    return found


class Series(NamedTuple):
    model: str
    across: Sequence[float]
    up: Sequence[float]
    scores: Sequence[Score | None] = ()


@dataclass
class Plot:
    name: str
    title: str
    across: str
    metric: str
    series: list[Series]
    steps: Sequence[str] = ()
    """The labels of an axis of steps at 0, 1, 2 and so on. Without them it runs from 0 to 1."""

    @property
    def up(self) -> str:
        return heading(self.metric)


def _stepped(board: Board, metric: str, figures: Callable[[Row], Sequence[Any]]) -> list[Series]:
    """`figures` gives, for each step, a part of a row's result that has `metrics`, or None."""
    series = []
    for model, rows in board.models.items():
        steps = zip(*map(figures, rows), strict=True)
        scores = [Score.of([part and part["metrics"].get(metric) for part in runs]) for runs in steps]
        if given := {place: score.mean for place, score in enumerate(scores) if score}:
            series.append(Series(model, list(given), list(given.values()), scores))
    return series


def _per_image(board: Board) -> Iterator[Plot]:
    roc, precision = [], []
    for row in board.rows:
        weighted = Weighted(as_rows(row.records), np.ones((1, len(row.records))))
        ((false_alarms,), (recalls,)), (precisions,) = weighted.roc, weighted.precisions
        roc.append(Series(row.model, false_alarms.tolist(), recalls.tolist()))
        precision.append(Series(row.model, recalls.repeat(2)[1:-1].tolist(), precisions[1:].repeat(2).tolist()))
    yield Plot("roc", "ROC curve, over every threshold", heading("false_alarm_rate"), "image_recall", roc)
    yield Plot("precision", "Precision and recall, per image", heading("image_recall"), "image_precision", precision)


def _by_area(board: Board, title: str, metric: str, figures: Callable[[Row], Any]) -> Iterator[Plot]:
    def bins(row: Row) -> list[Any]:
        return list(found["breakdowns"]["area"].values()) if (found := figures(row)) else []

    if (count := max(len(bins(row)) for row in board.rows)) > 1:
        series = _stepped(board, metric, lambda row: bins(row) if len(bins(row)) == count else [None] * count)
        steps = [str(step + 1) for step in range(count)]
        yield Plot(
            "area",
            title,
            "Bins of equal count, from small edits to large",
            metric,
            [s._replace(scores=()) for s in series],
            steps,
        )


def _levels(row: Row, study: str, name: str) -> dict[float, Any]:
    return {
        found["level"]: found for found in row.result["studies"] if (found["study"], found["name"]) == (study, name)
    }


def _names(board: Board, study: str) -> list[str]:
    return sorted({found["name"] for row in board.rows for found in row.result["studies"] if found["study"] == study})


def _over_levels(board: Board, study: str, name: str, metric: str, rising: bool) -> tuple[list[Series], list[str]]:
    levels = sorted({level for row in board.rows for level in _levels(row, study, name)}, reverse=not rising)

    def figures(row: Row) -> list[Any]:
        found = _levels(row, study, name)
        return [row.result if found else None, *map(found.get, levels)]

    return _stepped(board, metric, figures), ["none", *(f"{level:g}" for level in levels)]


def robustness_plots(board: Board) -> list[Plot]:
    measured = {name for row in board.rows for study in row.result["studies"] for name in study["metrics"]}
    metric = next((name for name in board.metrics if name in measured), board.metric)
    plots = [
        Plot(
            name,
            f"Robustness: {name}",
            _AXES.get(name, name),
            metric,
            *_over_levels(board, "robustness", name, metric, name in _WORSE_AS_THEY_RISE),
        )
        for name in _names(board, "robustness")
    ]
    return [plot for plot in plots if plot.series]


def _context(board: Board, name: str, metric: str) -> Iterator[Plot]:
    def nearest(row: Row) -> Any:
        levels = _levels(row, "context", name)
        return levels.get(min(levels, key=lambda level: abs(level - 5), default=math.nan))

    title = f"With {name} context"
    yield Plot(name, f"{title}, over gamma", "Gamma", metric, *_over_levels(board, "context", name, metric, True))
    yield from _by_area(board, f"{title}, by mask size, at the gamma nearest 5", metric, nearest)


def board_plots(board: Board) -> list[Plot]:
    plots = list(_per_image(board)) if board.split["forged"] and board.split["authentic"] else []
    plots += [*_by_area(board, "By mask size", "pixel_f1", lambda row: row.result), *robustness_plots(board)]
    plots += [
        p for name in _names(board, "context") for m in ("pixel_f1", "pixel_ap") for p in _context(board, name, m)
    ]
    return [plot for plot in plots if plot.series]
