"""Choosing thresholds on validation data."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

FALSE_ALARM_RATE = 0.05
_OFFSETS = np.array(sorted(np.arange(-6, 6.1, 0.125), key=abs))


def false_alarm_threshold(authentic_scores: Sequence[float], rate: float = FALSE_ALARM_RATE) -> float:
    """The score that a fresh authentic page exceeds with probability at most `rate`.

    A new page is as likely to take any rank among the n seen, hence n + 1. With fewer than 1 / rate - 1
    pages the highest score is the best on offer, and the rate is 1 / (n + 1).
    """
    ranked = sorted(authentic_scores)
    return float(ranked[min(math.ceil((len(ranked) + 1) * (1 - rate) - 1e-9), len(ranked)) - 1])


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
