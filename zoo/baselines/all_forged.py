"""The score of knowing nothing."""

import numpy as np

from ...datamodules.images.page import Page
from ..prediction import Prediction
from .training_free import TrainingFree


class AllForged(TrainingFree):
    def heatmap(self, page: Page) -> np.ndarray:
        return np.ones(page.shape, np.float32)

    def obstacle(self, page: Page, found: Prediction) -> None:
        """It never looks at the page, so nothing is in its way."""
