"""Scoring one map against one mask, exactly, ties included."""

from typing import NamedTuple

import cv2
import numpy as np

from ...zoo.prediction import PIXEL_THRESHOLD


class Curve(NamedTuple):
    """For each distinct score of a forged pixel, rising: how many pixels score less, and how many the same."""

    forged_below: np.ndarray
    forged_at: np.ndarray
    clean_below: np.ndarray
    clean_at: np.ndarray
    forged: int
    clean: int


def confusion(heatmap: np.ndarray, mask: np.ndarray) -> dict[str, int]:
    flagged = heatmap > PIXEL_THRESHOLD
    found, forged = int(np.count_nonzero(flagged)), int(np.count_nonzero(mask))
    hits = int(np.count_nonzero(np.logical_and(flagged, mask, out=flagged))) if found and forged else 0
    return {"tp": hits, "fp": found - hits, "fn": forged - hits, "tn": mask.size - found - forged + hits}


def curve(heatmap: np.ndarray, mask: np.ndarray) -> Curve:
    """One sort of all pixels, and then work on the forged ones alone.

    Sorting only those, and placing each clean pixel among them by search or by bins, takes twice as long.
    """
    # Bit patterns order as scores do. The shift turns -0 into 0, and makes room for the label as the lowest bit.
    keys = np.ascontiguousarray(heatmap, np.float32).view(np.int32).ravel() << 1
    keys |= mask.ravel()
    keys.sort()
    lowest = keys.astype(np.uint8)
    starts = np.flatnonzero(np.bitwise_and(lowest, 1, out=lowest).view(bool))
    forged, scores, before = len(starts), keys.take(starts), keys.take(starts - 1)
    distinct = before != scores
    distinct[0] = True
    firsts = np.flatnonzero(distinct)
    if len(firsts) < forged:
        starts, scores, before = starts.take(firsts), scores.take(firsts), before.take(firsts)
    # Clean pixels with the same score lie just before the forged ones. Only where there are any is it searched.
    tied = np.flatnonzero(before + 1 == scores)
    clean_at, clean_below = np.zeros(len(firsts), np.int32), starts - firsts
    clean_at[tied] = starts[tied] - np.searchsorted(keys, before[tied])
    clean_below[tied] -= clean_at[tied]
    return Curve(firsts, np.diff(firsts, append=forged), clean_below, clean_at, forged, len(keys) - forged)


def ranking(points: Curve) -> dict[str, float]:
    """Average precision and, unless the mask is full, the area under the ROC curve."""
    hits = points.forged - points.forged_below
    precision = hits / (hits + points.clean - points.clean_below)
    scores = {"ap": float((precision * points.forged_at).sum()) / points.forged}
    if points.clean:
        wins = int(points.forged_at @ (2 * points.clean_below + points.clean_at))
        scores["auc"] = wins / (2 * points.forged * points.clean)
    return {name: min(round(value, 12), 1.0) for name, value in scores.items()}


def banded_f1(heatmap: np.ndarray, mask: np.ndarray) -> dict[str, float]:
    """TruFor's F1 at 0.5 and at the best threshold: each the better of the map and its complement.

    Forged pixels are those that survive a 15x15 erosion, clean ones those beyond an 11x11 dilation.
    Where the erosion leaves nothing, as it does of a line of text, both are 0, as in their code.
    """
    marked = mask.astype(np.uint8)
    forged = cv2.erode(marked, np.ones((15, 15), np.uint8)).view(bool)
    counted = forged | (cv2.dilate(marked, np.ones((11, 11), np.uint8)) == 0)
    if not forged.any():
        return {"permuted_f1": 0.0, "best_f1": 0.0}
    counts, points = confusion(heatmap[counted], forged[counted]), curve(heatmap[counted], forged[counted])

    def f1(hits: np.ndarray | int, false_alarms: np.ndarray | int) -> float:
        return float(np.max(2 * hits / (hits + false_alarms + points.forged)))

    from_above = f1(points.forged - points.forged_below, points.clean - points.clean_below)
    from_below = f1(points.forged_below + points.forged_at, points.clean_below + points.clean_at)
    permuted = max(f1(counts["tp"], counts["fp"]), f1(counts["fn"], counts["tn"]))
    return {"permuted_f1": permuted, "best_f1": max(from_above, from_below)}
