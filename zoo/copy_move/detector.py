"""The search for copies, as a detector."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ...datamodules.images.page import Page
from ..baselines.training_free import TrainingFree
from ..prediction import Prediction, score_of
from ..subjects import check_kind, subject_of
from .search import find_copies, findings_of, paint

_NATURAL_REPEATS = "Exact repeats are natural here, as in digital text, a black-and-white scan or a printed pattern."


class CopyMove(TrainingFree):
    def __init__(self, kind: Literal["any", "documents", "photos"] = "any") -> None:
        """
        Args:
            kind: What the pages are. `any` decides for each.
        """
        super().__init__()
        self.kind = check_kind(kind)

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [self._judge(page) for page in pages]

    def _judge(self, page: Page) -> Prediction:
        heatmap = np.zeros(page.shape, np.float32)
        if page.born_digital:
            return Prediction(0.0, heatmap, obstacle=_NATURAL_REPEATS)
        copies = find_copies(page.bare, subject_of(page.bare.pixels, self.kind))
        for pair in copies.pairs:
            paint(heatmap, pair)
        obstacle = _NATURAL_REPEATS if copies.repeats_are_natural and not copies.pairs else None
        return Prediction(score_of(copies.strength), heatmap, findings=findings_of(copies.pairs), obstacle=obstacle)
