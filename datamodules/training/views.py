"""Views: what a detector wants made of each training page."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..images.jpeg import compress
from ..images.page import Box, Page, cut, on_grid, table_of
from ..images.resizing import resized
from ..manifests.samples import Example

View = dict[str, Any]
"""Arrays and numbers, stacked by name into a batch."""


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
    def excerpt_side(self) -> int | None:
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
    edge_band: int = 0
    """If set, views also hold `edge`: a band of this width along the mask's boundary."""

    def __post_init__(self) -> None:
        from .augmentation import A

        self._retouch = A.Compose([A.RandomBrightnessContrast(0.1, 0.1), A.ToGray(p=0.15)])

    @property
    def excerpt_side(self) -> int | None:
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
            views.append(self.arrays(page, box, mask, rng))
        return views

    def arrays(self, page: Page, box: Box, mask: np.ndarray, rng: np.random.Generator) -> View:
        """Override this to add inputs or targets."""
        view = {"pixels": page.crop(box).pixels, "table": table_of(page), "mask": mask, "label": mask.any()}
        if self.edge_band:
            band = np.ones((self.edge_band, self.edge_band), np.uint8)
            view["edge"] = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_GRADIENT, band) > 0
        return view
