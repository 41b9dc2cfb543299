"""The score of knowing nothing."""

import numpy as np

from ...datamodules.images.page import Page
from .training_free import TrainingFree


class AllForged(TrainingFree):
    def heatmap(self, page: Page) -> np.ndarray:
        return np.ones(page.shape, np.float32)
