"""The enhancement itself. Nothing is trained."""

import dataclasses

import numpy as np

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import PathLike
from ...datamodules.images.masks import align_mask, read_mask
from ...datamodules.images.page import Page
from ..prediction import Prediction

GAMMA = 5.0


def enhance_map(heatmap: np.ndarray, context: np.ndarray, gamma: float = GAMMA) -> np.ndarray:
    """`min(1, gamma * p)` inside the boolean context mask, and `p` outside it."""
    if not 1 <= gamma < np.inf:
        raise UserError(f"gamma is {gamma}; it must be at least 1")
    return np.where(context, np.minimum(heatmap * np.float32(gamma), 1), heatmap)


def enhance(prediction: Prediction, context: np.ndarray, gamma: float = GAMMA) -> Prediction:
    """The same prediction with its map enhanced. The page score stays the detector's own."""
    if prediction.heatmap is None:
        return prediction
    return dataclasses.replace(prediction, heatmap=enhance_map(prediction.heatmap, context, gamma))


def read_context(path: PathLike | None, page: Page) -> np.ndarray:
    """A supplied context mask at the page's size. No file means that every object fits."""
    if path is None:
        return np.zeros(page.shape, bool)
    mask, _ = align_mask(read_mask(path), page.shape, page.orientation)
    if mask is None:
        raise FileError(path, "the context mask has another shape than its image; draw it at the image's size")
    return mask
