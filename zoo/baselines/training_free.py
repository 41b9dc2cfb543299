"""The base of detectors that have nothing to learn."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from ...datamodules.images.page import Page
from ..detector import Detector
from ..prediction import Prediction, peak_score


class TrainingFree(Detector):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Identity()

    def heatmap(self, page: Page) -> np.ndarray:
        raise NotImplementedError

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [Prediction(peak_score(heatmap), heatmap) for heatmap in map(self.heatmap, pages)]
