"""`predict`'s report: one HTML file, the most suspicious pages first."""

import heapq
from collections import Counter
from typing import NamedTuple

from ...datamodules.images.page import Page
from ...zoo.detector import Detector
from ...zoo.prediction import Prediction
from .evidence import Evidence, describe_page, render

PICTURED = 60
"""The rest get a row in a table, so that the file stays small enough to open."""


class _Row(NamedTuple):
    title: str
    score: float
    threshold: float
    regions: int


class Report:
    def __init__(self, model: str, detector: Detector) -> None:
        self.model, self.detector = model, detector
        self.counts: Counter[str] = Counter()
        self._rows: list[_Row] = []
        self._errors: list[tuple[str, str]] = []
        self._pictured: list[tuple[float, int, Evidence]] = []  # a heap, in which an earlier page wins a tie

    def add_error(self, title: str, reason: str) -> None:
        self.counts["error"] += 1
        self._errors.append((title, reason))

    def add(self, title: str, page: Page, prediction: Prediction) -> None:
        self.counts["forged" if prediction.forged else "authentic"] += 1
        self._rows.append(_Row(title, prediction.score, prediction.threshold, len(prediction.regions)))
        if len(self._pictured) < PICTURED or prediction.score > self._pictured[0][0]:
            entry = prediction.score, -len(self._rows), describe_page(title, page, {self.model: prediction})
            (heapq.heappush if len(self._pictured) < PICTURED else heapq.heapreplace)(self._pictured, entry)

    def html(self) -> str:
        return render(
            "report.html",
            model=self.model,
            purpose=self.detector.purpose,
            limits=self.detector.card.about.get("limits"),
            counts=self.counts,
            errors=self._errors,
            shown=[evidence for _, _, evidence in sorted(self._pictured, reverse=True)],
            others=sorted(self._rows, key=lambda row: -row.score)[PICTURED:],
        )
