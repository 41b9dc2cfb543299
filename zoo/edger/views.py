"""What EDGER trains on: a crop with edge targets, and a window that is wholly synthetic or wholly real."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...datamodules.forge.photos.editing import PASTED_EDITS
from ...datamodules.images.page import Box, Page
from ...datamodules.manifests.samples import Example
from ...datamodules.training.views import CropViews, View
from .edges import soft_targets

MIXED = -1
"""The label of a window that is neither synthetic nor untouched; it is not trained on."""


def pure_window(mask: np.ndarray, side: int, rng: np.random.Generator) -> tuple[Box, int]:
    """A window wholly inside the mask if one fits, or else one wholly outside it."""
    sums = cv2.integral(mask.view(np.uint8))
    inside = sums[side:, side:] - sums[side:, :-side] - sums[:-side, side:] + sums[:-side, :-side]
    for label in (1, 0):
        if len(places := np.flatnonzero(inside == label * side**2)):
            top, left = map(int, divmod(rng.choice(places), inside.shape[1]))
            return (left, top, left + side, top + side), label
    return (0, 0, side, side), MIXED if mask.any() else 0


@dataclass(kw_only=True)
class EdgerViews(CropViews):
    clip_side: int | None
    """None if no windows are wanted."""

    def arrays(self, page: Page, box: Box, mask: np.ndarray, rng: np.random.Generator) -> View:
        return super().arrays(page, box, mask, rng) | {"edges": soft_targets(mask)}

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        assert example.mask is not None
        views = super().__call__(example, rng)
        if self.clip_side is None:
            return views
        for view in views:
            box, label = pure_window(np.ascontiguousarray(example.mask), self.clip_side, rng)
            label = MIXED if label == 1 and example.kind in PASTED_EDITS else label
            view |= {"window": example.page.crop(box).pixels, "window_label": label}
        return views
