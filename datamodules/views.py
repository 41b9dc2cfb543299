"""Views: what a detector wants made of each training page."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from .jpeg import compress
from .page import Box, Page, cut
from .samples import Example

View = dict[str, Any]
"""Arrays and numbers, stacked by name into a batch."""


def table_of(page: Page) -> np.ndarray:
    """A page that is no JPEG counts as quantized in steps of one."""
    return np.ones((8, 8), np.int32) if page.table is None else page.table


def resized(pixels: np.ndarray, side: int) -> np.ndarray:
    """A square copy, for the methods that prescribe one."""
    shrinking = min(pixels.shape[:2]) > side
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


@dataclass(kw_only=True)
class Views(ABC):
    augment: bool
    """False for validation."""
    count: int = 1
    """Views from each call. Several spread the cost of decoding a page."""
    forged_share: float = 0.5
    """How often the page drawn is a forged one."""
    needs_mask: bool = False
    paired: bool = False
    """Whether each forged page comes with an authentic one, its own source where possible."""

    @property
    def reach(self) -> int | None:
        """The side of the part of a page that is worth forging for one call; None for all of it."""
        return None

    @abstractmethod
    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]: ...


def place_box(shape: tuple[int, int], size: int, rng: np.random.Generator, target: np.ndarray | None = None) -> Box:
    """A square anywhere on the page or, given flat pixel indices, one that holds one of them."""
    corner = rng.integers(0, np.maximum(np.array(shape) - size, 0) + 1)
    if target is not None and len(target):
        point = np.array(divmod(target[rng.integers(len(target))], shape[1]))
        corner = np.clip(point - rng.integers(size // 8, size - size // 8, 2), 0, np.maximum(np.array(shape) - size, 0))
    top, left = map(int, corner)
    return left, top, left + size, top + size


def on_grid(box: Box, page: Page) -> Box:
    """Move a box up and left to the nearest start of a JPEG block."""
    left, top, right, bottom = box
    up, back = (top - page.grid[0]) % 8, (left - page.grid[1]) % 8
    return left - back, top - up, right - back, bottom - up


@dataclass(kw_only=True)
class CropViews(Views):
    """Square crops at native resolution: `pixels`, `table`, `mask`, and whether the crop is forged as `label`."""

    size: int
    needs_mask: bool = True
    forged_share: float = 0.85
    on_target: float = 0.75
    """The share of crops placed on tampering."""
    recompress: float = 0.1
    """The share of crops that are retouched or rescaled a little and saved again, off the grid."""

    def __post_init__(self) -> None:
        from .augmentation import A

        self._retouch = A.Compose([A.RandomBrightnessContrast(0.1, 0.1), A.ToGray(p=0.15)])

    @property
    def reach(self) -> int:
        return 2 * self.size

    def _passed_on(self, example: Example, box: Box, rng: np.random.Generator) -> tuple[Page, np.ndarray]:
        from .augmentation import augment

        assert example.mask is not None
        side = self.size if rng.random() < 0.5 else round(self.size * rng.uniform(0.8, 1.4))
        box = box[0], box[1], box[0] + side, box[1] + side
        pixels = augment(self._retouch, rng, image=resized(example.page.crop(box).pixels, self.size))["image"]
        mask = resized(cut(example.mask, box) * np.uint8(255), self.size) > 127
        return compress(pixels, int(rng.integers(70, 101))), mask

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        assert example.mask is not None
        target = np.flatnonzero(example.mask)
        views = []
        for _ in range(self.count):
            page = example.page
            box = place_box(page.shape, self.size, rng, target if rng.random() < self.on_target else None)
            if self.augment and rng.random() < self.recompress:
                page, mask = self._passed_on(example, box, rng)
                box = 0, 0, self.size, self.size
            else:
                box = on_grid(box, page)
                mask = cut(example.mask, box)
            views.append(self.view(page, box, mask, rng))
        return views

    def view(self, page: Page, box: Box, mask: np.ndarray, rng: np.random.Generator) -> View:
        """Override this to add inputs or targets."""
        return {"pixels": page.crop(box).pixels, "table": table_of(page), "mask": mask, "label": mask.any()}
