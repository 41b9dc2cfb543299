"""The planes that HDFF sees, and its training views."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ...datamodules.images.page import Page
from ...datamodules.images.resizing import resized
from ...datamodules.manifests.samples import Example
from ...datamodules.training.views import View, Views
from ..traces import resized_traces

TEXTURE_BLURS = ((3, 0), (7, 1.5))
"""The side and sigma of the blur that takes away each band of detail, the finest first."""


def _texture(pixels: np.ndarray, size: int) -> list[np.ndarray]:
    """How strong each band of detail is around each spot, on a log scale. Resizing first would lose the finest."""
    grey, planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), []
    for side, sigma in TEXTURE_BLURS:
        coarser = cv2.GaussianBlur(grey, (side, side), sigma)
        strength, grey = cv2.GaussianBlur(resized(cv2.absdiff(grey, coarser), size), (3, 3), 0), coarser
        planes.append((128 + 48 * np.log(strength + 0.1)).clip(0, 255).astype(np.uint8))
    return planes


def preprocess(page: Page, size: int, denoise: float, residues: bool, texture: bool) -> np.ndarray:
    small = resized(page.pixels, size)
    if denoise:  # edge-preserving, because a plain blur is itself a retouch
        small = cv2.bilateralFilter(small, 3, denoise, 1)
    traces = [resized_traces(page, (0, 0, page.shape[1], page.shape[0]), size)] if residues else []
    return np.dstack([small, *traces, *(_texture(page.pixels, size) if texture else ())])


@dataclass(kw_only=True)
class WholeImageViews(Views):
    preprocess: Callable[[Page], np.ndarray]
    count: int = 2
    paired: bool = True

    def __post_init__(self) -> None:
        from ...datamodules.training.augmentation import A

        turn = A.Affine(scale=(0.9, 1.1), keep_ratio=True, rotate=(-10, 10), border_mode=cv2.BORDER_REFLECT_101, p=0.5)
        self._pipeline = A.Compose([A.HorizontalFlip(), turn])

    def _view(self, example: Example, seed: int) -> View:
        planes = self.preprocess(example.page)
        side = len(planes)
        mask = np.zeros((side, side), np.uint8) if example.mask is None else example.mask * np.uint8(255)
        arrays = {"image": planes, "mask": resized(mask, side)}
        if self.augment:
            from ...datamodules.training.augmentation import augment

            arrays = augment(self._pipeline, np.random.default_rng(seed), **arrays)
        return {
            "pixels": arrays["image"][..., :3],
            "traces": arrays["image"][..., 3:],
            "label": example.forged,
            "edited": arrays["mask"] > 127,
            "localised": example.mask is not None,
        }

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        """A forgery and its twin are turned alike, so that the edit is all that tells them apart."""
        assert twin is not None
        seed = int(rng.integers(2**63))
        return [self._view(example, seed), self._view(twin, seed)]
