"""Every metric, as a formula over records with weights.

A row of weights says how often each image counts. A row of ones gives the metric, and other rows give
its bootstrap replicates. NaN means that the metric is undefined there.
"""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from .records import COLUMNS

CALIBRATION_BINS = 15
FALSE_ALARM_LIMIT = 0.05


class Weighted:
    def __init__(self, rows: np.ndarray, weights: np.ndarray) -> None:
        """(N, len(COLUMNS)) rows and (B, N) weights. Every method returns (B,)."""
        self.column, self.weights = dict(zip(COLUMNS, rows.T, strict=True)), weights
        self.tp, self.fp, self.fn, self.tn = (self.column[count] for count in ("tp", "fp", "fn", "tn"))
        self.forged, self.flagged = self.column["label"] == 1, self.column["flagged"] == 1
        self.mapped = ~np.isnan(self.tp)
        self.tampered = self.tp + self.fn > 0

    def total(self, values: np.ndarray | float, among: np.ndarray) -> np.ndarray:
        return self.weights @ np.where(among, values, 0.0)

    def mean(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        among = among & ~np.isnan(values)
        return self.total(values, among) / self.total(1, among)

    def per_image(self, hit_weight: int, among: np.ndarray) -> np.ndarray:
        """The mean F1 for a weight of 2, and the mean IoU for 1."""
        return self.mean(hit_weight * self.tp / np.maximum(hit_weight * self.tp + self.fp + self.fn, 1), among)

    def pooled(self, hit_weight: int, among: np.ndarray) -> np.ndarray:
        hits = self.total(hit_weight * self.tp, among)
        return self.if_tampered(hits / (hits + self.total(self.fp + self.fn, among)))

    def if_tampered(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.total(1, self.tampered) > 0, values, np.nan)

    def if_both_labels(self, values: np.ndarray) -> np.ndarray:
        """On forgeries alone, calling everything forged would be perfect."""
        return np.where(self.total(1, self.forged) * self.total(1, ~self.forged) > 0, values, np.nan)

    def per_patch(self, name: str) -> np.ndarray:
        patched = self.column["patches"] > 0
        return self.total(self.column[name], patched) / self.total(self.column["patches"], patched)

    @functools.cached_property
    def counts_above(self) -> tuple[np.ndarray, np.ndarray]:
        """(B, K + 1) forged and authentic images at or above each distinct score, falling, after a column of 0."""
        order = np.argsort(-self.column["score"], kind="stable")
        scores = self.column["score"][order]
        ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        ordered = self.weights[:, order]
        forged, authentic = ((ordered * (self.forged[order] == label)).cumsum(1)[:, ends] for label in (True, False))
        return np.pad(forged, ((0, 0), (1, 0))), np.pad(authentic, ((0, 0), (1, 0)))

    @functools.cached_property
    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """False alarm rates and recalls."""
        forged, authentic = self.counts_above
        return authentic / authentic[:, -1:], forged / forged[:, -1:]

    @property
    def precisions(self) -> np.ndarray:
        forged, authentic = self.counts_above
        return forged / np.maximum(forged + authentic, 1e-12)


def _equal_error_rate(w: Weighted) -> np.ndarray:
    """Where the ROC curve, drawn with straight lines, has as many misses as false alarms."""
    false_alarms, recalls = w.roc
    excess, rows = false_alarms + recalls - 1, np.arange(len(recalls))
    after = np.argmax(excess >= 0, 1)
    share = excess[rows, after - 1] / (excess[rows, after - 1] - excess[rows, after])
    return false_alarms[rows, after - 1] + share * (false_alarms[rows, after] - false_alarms[rows, after - 1])


def _calibration_error(w: Weighted) -> np.ndarray:
    scores = w.column["score"]
    bins = np.minimum(scores * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return np.abs(w.weights @ (np.eye(CALIBRATION_BINS)[bins] * (scores - w.forged)[:, None])).sum(1) / w.weights.sum(1)


def _harmonic(w: Weighted) -> np.ndarray:
    precision, recall = FORMULAS["pixel_precision"](w), FORMULAS["pixel_recall"](w)
    return 2 * precision * recall / np.maximum(precision + recall, 1e-12)


def _image_f1(w: Weighted) -> np.ndarray:
    return 2 * w.total(1, w.forged & w.flagged) / (w.total(1, w.forged) + w.total(1, w.flagged))


Formula = Callable[[Weighted], np.ndarray]

COMMON: dict[str, Formula] = {
    "pixel_f1": lambda w: w.per_image(2, w.tampered),
    "pixel_f1_pooled": lambda w: w.pooled(2, w.tampered),
    "pixel_iou": lambda w: w.per_image(1, w.tampered),
    "pixel_auc": lambda w: w.mean(w.column["auc"], w.tampered),
    "pixel_ap": lambda w: w.mean(w.column["ap"], w.tampered),
    "image_auc": lambda w: np.trapezoid(w.roc[1], w.roc[0]),
    "image_ap": lambda w: w.if_both_labels((np.diff(w.roc[1]) * w.precisions[:, 1:]).sum(1)),
    "image_f1": lambda w: w.if_both_labels(_image_f1(w)),
    "image_accuracy": lambda w: w.if_both_labels(w.total(1, w.forged == w.flagged) / w.weights.sum(1)),
    "image_precision": lambda w: w.if_both_labels(w.mean(w.forged, w.flagged)),
    "image_recall": lambda w: w.mean(w.flagged, w.forged),
    "image_eer": lambda w: w.if_both_labels(_equal_error_rate(w)),
    "image_recall_at_5": lambda w: w.if_both_labels((w.roc[1] * (w.roc[0] <= FALSE_ALARM_LIMIT)).max(1)),
    "image_calibration_error": lambda w: w.if_both_labels(_calibration_error(w)),
    "false_alarm_rate": lambda w: w.mean(w.flagged, ~w.forged),
    "false_alarm_area": lambda w: w.mean(w.fp / (w.fp + w.tn), ~w.forged),
    "false_alarm_regions": lambda w: w.mean(w.fp > 0, ~w.forged & w.mapped),
    "cannot_judge_rate": lambda w: w.total(1, w.column["unjudged"] == 1) / w.weights.sum(1),
}
FORMULAS: dict[str, Formula] = COMMON | {
    "pixel_f1_all": lambda w: w.if_tampered(w.per_image(2, w.mapped)),
    "pixel_iou_all": lambda w: w.if_tampered(w.per_image(1, w.mapped)),
    "pixel_f1_pooled_all": lambda w: w.pooled(2, w.mapped),
    "pixel_iou_pooled_all": lambda w: w.pooled(1, w.mapped),
    "pixel_iou_pooled": lambda w: w.pooled(1, w.tampered),
    "pixel_precision": lambda w: w.mean(w.tp / np.maximum(w.tp + w.fp, 1), w.tampered),
    "pixel_recall": lambda w: w.mean(w.tp / (w.tp + w.fn), w.tampered),
    "pixel_f1_harmonic": _harmonic,
    "pixel_f1_permuted": lambda w: w.mean(w.column["permuted_f1"], w.tampered),
    "pixel_f1_best": lambda w: w.mean(w.column["best_f1"], w.tampered),
    "patch_f1": lambda w: w.per_patch("patch_f1"),
    "patch_iou": lambda w: w.per_patch("patch_iou"),
    "image_balanced_accuracy": lambda w: (w.mean(w.flagged, w.forged) + w.mean(~w.flagged, ~w.forged)) / 2,
}
LOWER_IS_BETTER = (
    "image_eer",
    "image_calibration_error",
    "false_alarm_rate",
    "false_alarm_area",
    "false_alarm_regions",
    "cannot_judge_rate",
)


def evaluate(rows: np.ndarray, names: Iterable[str], weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
    weighted = Weighted(rows, np.ones((1, len(rows))) if weights is None else weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {name: FORMULAS[name](weighted) for name in names}
