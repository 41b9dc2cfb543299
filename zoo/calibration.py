"""Choosing thresholds on validation data."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

FALSE_ALARM_RATE = 0.05
_OFFSETS = np.array(sorted(np.arange(-6, 6.1, 0.125), key=abs))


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


def best_map_offset(maps: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """The shift of the logits that gives (probability map, mask) pairs their best mean F1 at 0.5.

    Of equally good shifts the smallest wins.
    """
    thresholds, totals = (1 / (1 + np.exp(_OFFSETS))).astype(np.float32), np.zeros(len(_OFFSETS))
    for heatmap, mask in maps:
        found, hits = (
            v.size - np.searchsorted(np.sort(v, None), thresholds, "right") for v in (heatmap, heatmap[mask])
        )
        totals += 2 * hits / (found + np.count_nonzero(mask))
    return float(_OFFSETS[totals.argmax()])
