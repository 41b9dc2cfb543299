"""Uncertainty, by resampling groups: a source and its edits are not independent."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from .formulas import evaluate
from .records import COLUMNS

REPLICATES = 1000
LEVEL = 0.95
_WEIGHTS_AT_ONCE = 200_000
_RATES = ("false_alarm_rate", "image_recall", "image_accuracy", "false_alarm_regions", "cannot_judge_rate")


def _resamples(groups: Sequence[str]) -> Iterator[np.ndarray]:
    """(B, N) weights, a few rows at a time. Raw PCG64 output is the same in every version of NumPy."""
    names, members = np.unique(groups, return_inverse=True)
    bits, step = np.random.PCG64(0), max(_WEIGHTS_AT_ONCE // len(groups), 1)
    for done in range(0, REPLICATES, step):
        rows = min(step, REPLICATES - done)
        drawn = (bits.random_raw((rows, len(names))) % len(names)).astype(int) + len(names) * np.arange(rows)[:, None]
        yield (np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)[:, members].astype(np.float64))


def replicates(rows: np.ndarray, groups: Sequence[str], names: Sequence[str]) -> dict[str, np.ndarray]:
    parts = [evaluate(rows, names, weights) for weights in _resamples(groups)]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def _wilson(rate: float, count: float) -> tuple[float, float]:
    z = special.ndtri((1 + LEVEL) / 2)
    centre, reach = (rate + z**2 / (2 * count), z * math.sqrt(rate * (1 - rate) / count + z**2 / (4 * count**2)))
    return max((centre - reach) / (1 + z**2 / count), 0.0), min((centre + reach) / (1 + z**2 / count), 1.0)


def groups_behind(name: str, rows: np.ndarray, groups: Sequence[str]) -> int:
    """How many groups hold an image that the metric looks at."""
    forged = rows[:, COLUMNS.index("label")] == 1
    if name.startswith("false_alarm"):
        return len(set(np.array(groups)[~forged]))
    only_forged = name == "image_recall" or not (name.startswith(("image", "cannot")) or name.endswith("_all"))
    return len(set(np.array(groups)[forged] if only_forged else groups))


def intervals(rows: np.ndarray, groups: Sequence[str], values: dict[str, float]) -> dict[str, tuple[float, float]]:
    """95% intervals of the given metrics, from their bootstrap variance. One group gives none.

    They are Student's on the logit scale, where scores near 0 or 1 are not skewed; plain percentiles are
    too narrow for few groups. Shares of images take Wilson's, as does a score of 0 or 1: no resample of
    zero false alarms ever shows one.
    """
    found, counts = {}, {name: groups_behind(name, rows, groups) for name in values}
    names = [name for name in values if counts[name] > 1]
    for name, spread in replicates(rows, groups, names).items() if names else ():
        value, count, variance = values[name], counts[name], float(np.nanvar(spread))
        if not 1e-9 < value < 1 - 1e-9:
            found[name] = _wilson(round(value), count)
        elif name in _RATES:  # at the number of independent images that would vary this much
            found[name] = _wilson(value, value * (1 - value) / variance if variance > 1e-12 else count)
        else:
            error = math.sqrt(variance * count / (count - 1)) / (value * (1 - value))
            reach = special.stdtrit(count - 1, (1 + LEVEL) / 2) * error
            found[name] = special.expit(special.logit(value) - reach), special.expit(special.logit(value) + reach)
    return {name: (float(low), float(high)) for name, (low, high) in found.items()}


def paired_p_value(difference: np.ndarray | float, spread: np.ndarray, groups: int) -> np.ndarray:
    """Two-sided, from (...) differences of two models and their (..., B) replicates over the same resamples."""
    if groups < 2:
        return np.ones(np.shape(difference))
    error = np.nanstd(spread, -1) * math.sqrt(groups / (groups - 1))
    p_value = 2 * special.stdtr(groups - 1, -np.abs(difference) / np.maximum(error, 1e-12))
    return np.where(np.abs(difference) < 1e-12, 1.0, p_value)


def smallest_p_value(groups: int) -> float:
    """How often chance alone makes every group agree. No test on so many groups can claim less."""
    return min(0.5 ** (groups - 1), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted for the number of tests."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()
