"""Scoring one map against one mask, exactly, ties included."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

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


def _sorted_keys(heatmap: np.ndarray, mask: np.ndarray, gpu: torch.device | None) -> tuple[np.ndarray, np.ndarray]:
    """The scores' bit patterns, which order as scores do, with the label as the lowest bit; and where it is set."""
    bits = np.ascontiguousarray(heatmap, np.float32).view(np.int32).ravel()
    if gpu is not None:
        ordered = (torch.tensor(bits, device=gpu) << 1 | torch.tensor(mask.ravel() != 0, device=gpu)).sort().values
        return ordered.cpu().numpy(), (ordered & 1).nonzero()[:, 0].cpu().numpy()
    keys = bits << 1  # which also turns -0 into 0
    keys[mask.ravel()] += 1
    keys.sort()
    lowest = keys.astype(np.uint8)
    return keys, np.flatnonzero(np.bitwise_and(lowest, 1, out=lowest).view(bool))


def curve(heatmap: np.ndarray, mask: np.ndarray, gpu: torch.device | None = None) -> Curve:
    """One sort of all pixels, on the GPU if one is given, and then work on the forged ones alone."""
    keys, places = _sorted_keys(heatmap, mask, gpu)
    sorted_forged = keys[places]
    firsts = np.flatnonzero(np.concatenate([[True], sorted_forged[1:] != sorted_forged[:-1]]))
    starts, scores = places[firsts], sorted_forged[firsts] - 1
    # Clean pixels with the same score lie just before the forged ones. Only where there are any is it searched.
    tied = np.flatnonzero(keys[starts - 1] == scores)
    clean_at = np.zeros(len(firsts), int)
    clean_at[tied] = starts[tied] - np.searchsorted(keys, scores[tied])
    forged_at = np.diff(firsts, append=len(places))
    return Curve(firsts, forged_at, starts - firsts - clean_at, clean_at, len(places), len(keys) - len(places))


def ranking(points: Curve) -> dict[str, float]:
    """Average precision and, unless the mask is full, the area under the ROC curve."""
    hits, weights = points.forged - points.forged_below, points.forged_at / points.forged
    scores = {"ap": float((weights * hits / (hits + points.clean - points.clean_below)).sum())}
    if points.clean:
        scores["auc"] = float((weights * (points.clean_below + points.clean_at / 2)).sum() / points.clean)
    return {name: min(round(value, 12), 1.0) for name, value in scores.items()}


def banded_f1(heatmap: np.ndarray, mask: np.ndarray) -> dict[str, float]:
    """TruFor's F1 at 0.5 and at the best threshold: each the better of the map and its complement.

    Forged pixels are those that survive a 15x15 erosion, clean ones those beyond an 11x11 dilation.
    Nothing is returned where the erosion leaves nothing, as it does of a line of text.
    """
    marked = mask.astype(np.uint8)
    forged = cv2.erode(marked, np.ones((15, 15), np.uint8)).view(bool)
    counted = forged | (cv2.dilate(marked, np.ones((11, 11), np.uint8)) == 0)
    if not forged.any():
        return {}
    counts, points = confusion(heatmap[counted], forged[counted]), curve(heatmap[counted], forged[counted])

    def f1(hits: np.ndarray | int, false_alarms: np.ndarray | int) -> float:
        return float(np.max(2 * hits / (hits + false_alarms + points.forged)))

    from_above = f1(points.forged - points.forged_below, points.clean - points.clean_below)
    from_below = f1(points.forged_below + points.forged_at, points.clean_below + points.clean_at)
    permuted = max(f1(counts["tp"], counts["fp"]), f1(counts["fn"], counts["tn"]))
    return {"permuted_f1": permuted, "best_f1": max(from_above, from_below)}
