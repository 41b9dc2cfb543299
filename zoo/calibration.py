"""Choosing the page threshold."""

import math
from collections.abc import Sequence

FALSE_ALARM_RATE = 0.05


def false_alarm_threshold(authentic_scores: Sequence[float], rate: float = FALSE_ALARM_RATE) -> float:
    """The score that a fresh authentic page exceeds with probability at most `rate`.

    A new page is as likely to take any rank among the n seen, hence n + 1. With fewer than 1 / rate - 1
    pages the highest score is the best on offer, and the rate is 1 / (n + 1).
    """
    ranked = sorted(authentic_scores)
    return float(ranked[min(math.ceil((len(ranked) + 1) * (1 - rate) - 1e-9), len(ranked)) - 1])
