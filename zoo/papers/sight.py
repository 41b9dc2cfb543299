"""How a paper's network gets to see a page, the same in training and at inference."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Box, Page, cut, table_of
from ...datamodules.images.resizing import resize_mask, shrunk
from ...datamodules.manifests.samples import Example
from ...datamodules.training.views import CropViews, View
from ..diffnet.detector import window_coefficients
from ..inference.tiling import cover_on_grid

Framing = Literal["native", "resize", "pad"]
Coefficients = Literal["stored", "recomputed"]


@dataclass(frozen=True, kw_only=True)
class Sight:
    framing: Framing
    window: int
    multiple: int
    smallest: int
    any_size: bool = False
    """Whether the network needs no padding to a multiple."""

    def seen(self, page: Page) -> Page:
        """What windows are cut from."""
        if self.framing == "resize":  # bilinear even when shrinking, as the weights were trained
            return Page(cv2.resize(page.pixels, (self.window, self.window)))
        if self.framing == "pad":
            return Page(cut(shrunk(page.pixels, self.window), (0, 0, self.window, self.window)))
        return Page(page.pixels)

    def _extent(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The part of what is seen that a page of this shape fills."""
        if self.framing == "resize":
            return self.window, self.window
        scale = min(self.window / max(shape), 1) if self.framing == "pad" else 1
        return tuple(max(round(side * scale), 1) for side in shape)

    def seen_mask(self, mask: np.ndarray, seen: Page) -> np.ndarray:
        height, width = self._extent(mask.shape)
        fitted = mask if (height, width) == mask.shape else resize_mask(mask, (height, width))
        return cut(fitted, (0, 0, seen.shape[1], seen.shape[0]))

    def restored(self, values: np.ndarray, page: Page) -> np.ndarray:
        """A map of what was seen, at the page's own size."""
        height, width = self._extent(page.shape)
        values = values[:height, :width]
        return (values if values.shape == page.shape else cv2.resize(values, page.shape[::-1])).clip(0, 1)

    def boxes(self, seen: Page) -> list[Box]:
        boxes = cover_on_grid(seen, self.window, self.multiple, self.smallest)
        if not self.any_size:
            return boxes
        height, width = (max(side, self.smallest) for side in seen.shape)
        return [(left, top, min(right, width), min(bottom, height)) for left, top, right, bottom in boxes]

    def inputs(self, seen: Page, box: Box) -> View:
        """The network's arguments by name, in order."""
        return {"pixels": seen.crop(box).pixels}


@dataclass(frozen=True, kw_only=True)
class JpegSight(Sight):
    dct: Coefficients

    def seen(self, page: Page) -> Page:
        """A page that is no JPEG is saved as one, at quality 100."""
        page = page if self.framing == "native" else super().seen(page)
        return compress(page.pixels, 100, subsampling=0) if page.table is None else page

    def inputs(self, seen: Page, box: Box) -> View:
        left, top, right, bottom = box
        blocks = left, top, right + (left - right) % 8, bottom + (top - bottom) % 8
        coefficients = window_coefficients(seen if self.dct == "stored" else replace(seen, jpeg=None), blocks)
        return super().inputs(seen, box) | {"table": table_of(seen).astype(np.int32), "coefficients": coefficients}


@dataclass(kw_only=True)
class SightViews(CropViews):
    """Crops where the framing is native, and otherwise the whole page."""

    sight: Sight

    @property
    def excerpt_side(self) -> int | None:
        return super().excerpt_side if self.sight.framing == "native" else 4096

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        assert example.mask is not None
        page, mask = example.page, example.mask
        if self.sight.framing != "native" and self.augment:
            turn = np.s_[:: rng.choice([1, -1]), :: rng.choice([1, -1])]
            quality = int(rng.integers(70, 101)) if rng.random() < self.recompress else None
            page, mask = compress(np.ascontiguousarray(page.pixels[turn]), quality), mask[turn]
        seen = self.sight.seen(page)
        mask = self.sight.seen_mask(mask, seen)
        if self.sight.framing == "native":
            return super().__call__(replace(example, page=seen, mask=mask), rng)
        return [self.arrays(seen, (0, 0, self.size, self.size), np.ascontiguousarray(mask), rng)]

    def arrays(self, page: Page, box: Box, mask: np.ndarray, rng: np.random.Generator) -> View:
        return self.sight.inputs(page, box) | {"mask": mask, "label": mask.any()}
