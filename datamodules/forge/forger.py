"""What every kind of forger offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

import cv2
import numpy as np

from ..page import Box

T = TypeVar("T")
Donor = Callable[[], np.ndarray]
"""Gives the pixels of a picture to splice from."""
Edit = tuple[np.ndarray, np.ndarray]
"""Edited pixels, and a mask outside which no pixel changed."""


class Forger(ABC):
    kinds: ClassVar[tuple[str, ...]]
    slow_kinds: ClassVar[tuple[str, ...]] = ()
    needs: ClassVar[str]
    """What a picture must show, for the message when it does not."""

    @abstractmethod
    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        """None if the picture offers nothing to edit. `pixels` is left as it is."""

    def quick_edit(self, pixels: np.ndarray, rng: np.random.Generator, donor: Donor) -> Edit | None:
        """An edit of any kind that is fast enough to make during training."""
        return self.edit(pixels, pick(rng, [kind for kind in self.kinds if kind not in self.slow_kinds]), rng, donor)

    def excerpt(self, pixels: np.ndarray, rng: np.random.Generator) -> Box:
        """The part worth forging when only training crops are wanted."""
        return 0, 0, pixels.shape[1], pixels.shape[0]


def pick(rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def blend(pixels: np.ndarray, content: np.ndarray, mask: np.ndarray, feather: float) -> np.ndarray:
    """Lay `content` over `pixels` inside the mask, fading inwards over `feather` pixels."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    alpha = np.minimum(depth / max(feather, 0.9), 1)[..., None]
    return np.rint(pixels + alpha * (content.astype(np.float32) - pixels)).clip(0, 255).astype(np.uint8)


def add_grain(pixels: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    grain = deviation * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    return np.rint(pixels + grain).clip(0, 255).astype(np.uint8)
