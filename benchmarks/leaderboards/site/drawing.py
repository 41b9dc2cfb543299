"""A plot's numbers as the coordinates of an SVG, which takes its colours from the page."""

import itertools
from collections.abc import Iterable
from typing import Any

from ..curves import Plot

LEFT, RIGHT, TOP, BOTTOM = 54, 346, 10, 220
_TOPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)


def layout(plot: Plot) -> dict[str, Any]:
    highs = [score.high or 0 for series in plot.series for score in series.scores if score]
    highest = max([*highs, *(value for series in plot.series for value in series.up)])
    top = next((top for top in _TOPS if plot.steps and top >= highest), 1)

    def x(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((value + 0.3) / (len(plot.steps) - 0.4) if plot.steps else value), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)

    def points(pairs: Iterable[tuple[float, float]]) -> list[tuple[int, int]]:
        """Whole units, so that a curve of a million images is a few hundred points."""
        return [point for point, _ in itertools.groupby((round(x(a)), round(y(b))) for a, b in pairs)]

    lines: list[dict[str, Any]] = []
    for series in reversed(plot.series):  # the leader is drawn last, on top
        bounds = [(n, s.low, s.high) for n, s in enumerate(series.scores) if s and s.low is not None and s.high]
        band = [*((n, low) for n, low, _ in bounds), *((n, high) for n, _, high in reversed(bounds))]
        lines.append(
            {"model": series.model, "line": points(zip(series.across, series.up, strict=True)), "band": points(band)}
        )
    for place, one in enumerate(lines):  # a line that others would hide is drawn wider
        one["covered"] = min(sum(later["line"] == one["line"] for later in lines[place + 1 :]), 3)
    fifths = [step / 5 for step in range(6)]
    return {
        "lines": lines,
        "across": [(x(n), label) for n, label in enumerate(plot.steps)] or [(x(v), f"{v:g}") for v in fifths],
        "up": [(y(top * share), f"{top * share:g}") for share in fifths],
        "frame": (LEFT, RIGHT, TOP, BOTTOM),
    }
