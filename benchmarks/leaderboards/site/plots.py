"""A board's plots, as SVG. Each model keeps one colour, which the page's legend gives."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...metrics.formulas import Weighted
from ...metrics.records import as_rows
from ..ranking import Board, Row
from ..tables import heading

# Okabe and Ito's colours, which people with colour blindness can tell apart, and four more.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933", "#888888")
_STYLE: Any = {
    "svg.hashsalt": "",
    "svg.fonttype": "none",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_CONTEXT_LINES = {"oracle": "--", "predicted": ":"}


class Plot(NamedTuple):
    title: str
    svg: bytes


Coloured = list[tuple[Row, str]]


def _axes(across: str, up: str) -> Axes:
    figure = Figure((3.7, 3.1))
    figure.subplots_adjust(0.16, 0.17, 0.96, 0.96)
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up, ylim=(-0.02, 1.02))
    axes.grid(alpha=0.25)
    return axes


def _finish(title: str, axes: Axes) -> Plot:
    svg = io.BytesIO()
    axes.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})  # type: ignore[union-attr]
    return Plot(title, svg.getvalue())


def _value(figures: dict[str, Any], metric: str) -> float:
    value = figures["metrics"].get(metric, {}).get("value")
    return np.nan if value is None else value


def _curves(rows: Coloured) -> Iterator[Plot]:
    roc, precision = _axes("False alarm rate", "Recall"), _axes("Recall", "Precision")
    for row, colour in rows:
        table = as_rows(row.result["records"])
        weighted = Weighted(table, np.ones((1, len(table))))
        (false_alarms,), (recalls,) = weighted.roc
        roc.plot(false_alarms, recalls, color=colour)
        (precisions,) = weighted.precisions
        precision.step(recalls, np.append(precisions[1], precisions[1:]), color=colour)
    yield _finish("ROC, per image", roc)
    yield _finish("Precision and recall, per image", precision)


def _by_area(axes: Axes, figures: dict[str, Any], metric: str, **style: Any) -> None:
    values = [_value(part, metric) for part in figures["breakdowns"]["area"].values()]
    axes.plot(range(1, len(values) + 1), values, marker=".", **style)


def _studies(row: Row, study: str, name: str) -> list[dict[str, Any]]:
    return [found for found in row.result["studies"] if (found["study"], found["name"]) == (study, name)]


def _robustness(rows: Coloured, metric: str) -> Iterator[Plot]:
    studies = [study for row, _ in rows for study in row.result["studies"] if study["study"] == "robustness"]
    for name in dict.fromkeys(study["name"] for study in studies):
        axes = _axes(name, heading(metric))
        for row, colour in rows:
            if found := _studies(row, "robustness", name):
                levels = ["none", *(f"{study['level']:g}" for study in found)]
                axes.plot(
                    levels, [_value(figures, metric) for figures in (row.result, *found)], color=colour, marker="."
                )
        yield _finish(f"Robustness: {name}", axes)


def _context(rows: Coloured) -> Iterator[Plot]:
    key = "solid: original; dashed: oracle; dotted: predicted"
    for metric in ("pixel_f1", "pixel_ap"):
        gamma, area = (_axes("Gamma", heading(metric)), _axes("Bin of mask area, small to large", heading(metric)))
        for row, colour in rows:
            gamma.axhline(_value(row.result, metric), color=colour, linewidth=1)
            _by_area(area, row.result, metric, color=colour)
            for name, line in _CONTEXT_LINES.items():
                if found := _studies(row, "context", name):
                    gamma.plot(
                        [s["level"] for s in found], [_value(s, metric) for s in found], f".{line}", color=colour
                    )
                    _by_area(area, min(found, key=lambda s: abs(s["level"] - 5)), metric, color=colour, linestyle=line)
        yield _finish(f"Context over gamma ({key})", gamma)
        yield _finish(f"Context by mask size, at the gamma nearest 5 ({key})", area)


def board_plots(board: Board) -> dict[str, Any]:
    rows = list(zip(board.rows, COLOURS, strict=False))
    plots: list[Plot] = []
    with matplotlib.rc_context(_STYLE):
        if board.split["forged"] and board.split["authentic"]:
            plots += _curves(rows)
        if any(row.result["breakdowns"]["area"] for row, _ in rows):
            axes = _axes("Bin of mask area, small to large", heading("pixel_f1"))
            for row, colour in rows:
                _by_area(axes, row.result, "pixel_f1", color=colour)
            plots.append(_finish("By mask size, in bins of equal count", axes))
        plots += _robustness(rows, board.protocol["headline"] if board.metric.startswith("p") else "image_auc")
        if any(study["study"] == "context" for row, _ in rows for study in row.result["studies"]):
            plots += _context(rows)
    return {"legend": rows, "plots": plots}
