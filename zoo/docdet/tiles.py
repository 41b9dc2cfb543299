"""Where tiles lie, at inference and in training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...datamodules.jpeg import compress
from ...datamodules.page import Box
from ...datamodules.samples import Example
from ...datamodules.views import View, Views, place_box, resized
from ..tiling import cover

SMALLEST, LARGEST, OVERLAP = 160, 512, 0.25


def tile_sides(shape: tuple[int, int], scales: Sequence[float]) -> list[int]:
    return sorted({int(np.clip(round(scale * min(shape)), SMALLEST, LARGEST)) for scale in scales})


def tile_boxes(shape: tuple[int, int], scales: Sequence[float]) -> list[Box]:
    return [box for side in tile_sides(shape, scales) for box in cover(shape, side, round(side * (1 - OVERLAP)))]


@dataclass(kw_only=True)
class PairedTiles(Views):
    """A forged tile and an authentic one from the same place, each in two independently degraded views."""

    scales: Sequence[float]
    size: int
    count: int = 2
    paired: bool = True

    def __post_init__(self) -> None:
        from ...datamodules.augmentation import A

        self._pipeline = A.Compose(
            [
                A.GaussianBlur(sigma_limit=(0.3, 1.0), p=0.2),
                A.Downscale((0.6, 0.95), {"downscale": 3, "upscale": 1}, p=0.2),  # by area, then linearly
                A.ColorJitter((0.85, 1.15), (0.85, 1.15), (0.85, 1.15), (-0.02, 0.02), p=0.4),
            ]
        )

    @property
    def reach(self) -> int:
        return 640

    def _degrade(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.augment:
            from ...datamodules.augmentation import augment

            pixels = augment(self._pipeline, rng, image=np.ascontiguousarray(pixels))["image"]
            if rng.random() < 0.3:  # ours, because the JPEG step of albumentations swaps red and blue
                pixels = compress(pixels, int(rng.integers(60, 96))).pixels
        return resized(pixels, self.size)

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        assert twin is not None
        side = int(rng.choice(tile_sides(example.page.shape, self.scales)))
        # Without a mask the whole page counts as forged, as a generated one is.
        box = place_box(example.page.shape, side, rng, None if example.mask is None else np.flatnonzero(example.mask))
        twin_box = box if twin.page.shape == example.page.shape else place_box(twin.page.shape, side, rng)
        tiles = {True: example.page.crop(box).pixels, False: twin.page.crop(twin_box).pixels}
        return [
            {"pixels": self._degrade(tile, rng), "second": self._degrade(tile, rng), "label": forged}
            for forged, tile in tiles.items()
        ]
