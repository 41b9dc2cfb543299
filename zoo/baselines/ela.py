"""Error level analysis: what changes most on being saved again has not been saved so before."""

import cv2
import numpy as np

from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Page
from .training_free import TrainingFree

_STRIP = 4096  # a multiple of the JPEG block, and far below that format's limit on a side


class ErrorLevels(TrainingFree):
    def __init__(self, quality: int = 90, midpoint: float = 5.0) -> None:
        """
        Args:
            quality: Of the second save.
            midpoint: The mean error over 7 by 7 pixels, in grey levels, that maps to 0.5.
        """
        super().__init__()
        self.quality, self.midpoint = quality, midpoint

    def heatmap(self, page: Page) -> np.ndarray:
        errors = np.empty(page.shape, np.float32)
        for top in range(0, page.shape[0], _STRIP):
            for left in range(0, page.shape[1], _STRIP):
                part = np.s_[top : top + _STRIP, left : left + _STRIP]
                gaps = cv2.absdiff(page.pixels[part], compress(page.pixels[part], self.quality, 0).pixels)
                errors[part] = np.maximum.reduce(cv2.split(gaps))
        level = cv2.blur(errors, (7, 7)).clip(min=0)
        return np.divide(level, level + self.midpoint, out=level)
