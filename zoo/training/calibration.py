"""Choosing thresholds on validation data."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...datamodules.common.progress import log, track
from ...datamodules.training.whole_pages import CalibrationPages
from .output_checks import diverged

FALSE_ALARM_RATE = 0.05
OFFSETS = np.arange(6, -6.1, -0.125)  # so that their thresholds rise


def _extrapolated(scores: Sequence[float], pictures: int, rate: float) -> float:
    """Student's prediction bound for a fresh picture, taking the logits of the scores to be normal."""
    from scipy import special, stats

    logits = special.logit(np.clip(scores, 1e-6, 1 - 1e-6))
    reach = stats.t.ppf(1 - rate, max(pictures - 1, 2)) * math.sqrt(1 + 1 / pictures)
    return float(special.expit(logits.mean() + reach * logits.std(ddof=1)))


def false_alarm_threshold(
    scores: Sequence[float], pictures: int | None = None, rate: float = FALSE_ALARM_RATE
) -> float:
    """The score that a fresh authentic page exceeds with probability at most `rate`.

    A new page is as likely to take any rank among the n seen, hence n + 1. Ranks cannot promise the rate
    if the scores come from fewer than 1 / rate - 1 independent `pictures`, so their spread is used too.
    """
    ranked, pictures = sorted(scores), min(pictures or len(scores), len(scores))
    by_rank = float(ranked[min(math.ceil((len(ranked) + 1) * (1 - rate) - 1e-9), len(ranked)) - 1])
    if len(ranked) < 2 or (pictures + 1) * rate >= 1:
        return by_rank
    return max(by_rank, _extrapolated(ranked, pictures, rate))


def best_map_offsets(pages: Iterable[tuple[Sequence[np.ndarray], np.ndarray]], maps: int = 1) -> list[float]:
    """For (probability maps, mask) pairs, the shifts of the logits that give the maps' maximum its best mean F1."""
    thresholds, shape = (1 / (1 + np.exp(OFFSETS))).astype(np.float32), (len(OFFSETS) + 1,) * maps

    def above_any(levels: np.ndarray) -> np.ndarray:
        counts = np.bincount(levels.ravel(), minlength=math.prod(shape)).reshape(shape)
        return levels.size - functools.reduce(np.cumsum, range(maps), counts)[(np.s_[:-1],) * maps]

    totals = np.zeros((len(OFFSETS),) * maps)
    for heatmaps, mask in pages:
        levels = np.ravel_multi_index(tuple(np.searchsorted(thresholds, heatmap) for heatmap in heatmaps), shape)
        totals += 2 * above_any(levels[mask]) / (above_any(levels) + np.count_nonzero(mask))
    return best_of(totals, *[OFFSETS] * maps)


def best_of(totals: np.ndarray, *axes: np.ndarray) -> list[float]:
    """The values on a grid's axes at its highest total. Of equally good ones the smallest win."""
    best = (
        [float(axis[at]) for axis, at in zip(axes, place, strict=True)] for place in np.argwhere(totals >= totals.max())
    )
    return min(best, key=lambda values: sum(map(abs, values)))


def shifted(probabilities: np.ndarray, offset: float) -> np.ndarray:
    """With `offset` added to their logits."""
    raised = probabilities * math.exp(offset)
    return raised / (raised + (1 - probabilities))


def calibrate_threshold(detector: Any, pages: CalibrationPages) -> None:
    """Set the card's threshold for 5% false alarms on pages like the authentic ones among these."""
    found = (detector.detect(example.page) for example in track(pages.examples(forged=False), "Calibrating"))
    if scores := [one.score for one in found if not one.obstacle]:  # no threshold flags the others
        if any(map(math.isnan, scores)):
            raise diverged("the scores of validation pages are not numbers")
        detector.card.threshold = false_alarm_threshold(scores, len(pages.groups(with_forged=False)))
        detector.card.calibration = {"false_alarm_rate": FALSE_ALARM_RATE, "authentic_pages": len(scores)}
    else:
        log.warning(
            "no authentic validation page could be judged, so the threshold stays at %.3g", detector.card.threshold
        )
