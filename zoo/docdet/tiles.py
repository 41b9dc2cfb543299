"""Where tiles lie, at inference and in training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Box, cut
from ...datamodules.images.resizing import resized
from ...datamodules.manifests.samples import Example
from ...datamodules.training.views import View, Views, place_box
from ..inference.tiling import cover
from ..traces import resized_traces

SMALLEST, LARGEST, OVERLAP = 160, 512, 0.25


def tile_sides(shape: tuple[int, int], scales: Sequence[float]) -> list[int]:
    return sorted({int(np.clip(round(scale * min(shape)), SMALLEST, LARGEST)) for scale in scales})


def tile_boxes(shape: tuple[int, int], scales: Sequence[float]) -> list[Box]:
    return [box for side in tile_sides(shape, scales) for box in cover(shape, side, round(side * (1 - OVERLAP)))]


def around_edits(batch: dict[str, Tensor], side: int) -> dict[str, Tensor]:
    """Each tile cut down to a square that has the tile's `spot` in its middle half."""
    spots, room = batch["spot"], batch["pixels"].shape[1] - side
    corners = (spots[:, 0] - side * (0.25 + spots[:, 1] / 2)).long().clamp(0, room).tolist()

    def narrowed(tiles: Tensor) -> Tensor:
        return torch.stack([tile[y : y + side, x : x + side] for tile, (y, x) in zip(tiles, corners, strict=True)])

    return batch | {name: narrowed(batch[name]) for name in ("pixels", "second", "traces")}


@dataclass(kw_only=True)
class PairedTiles(Views):
    """A forged tile and an authentic one from the same place, each in two independently degraded views."""

    scales: Sequence[float]
    size: int
    count: int = 4
    paired: bool = True

    def __post_init__(self) -> None:
        from ...datamodules.training.augmentation import A

        self._pipeline = A.Compose(
            [
                A.GaussianBlur(sigma_limit=(0.3, 1.0), p=0.1),
                A.Downscale((0.6, 0.95), {"downscale": 3, "upscale": 1}, p=0.1),  # by area, then linearly
                A.ColorJitter((0.85, 1.15), (0.85, 1.15), (0.85, 1.15), (-0.02, 0.02), p=0.4),
            ]
        )

    @property
    def excerpt_side(self) -> int:
        return 640

    def _degrade(self, pixels: np.ndarray, seed: int) -> np.ndarray:
        if self.augment:
            from ...datamodules.training.augmentation import augment

            rng = np.random.default_rng(seed)
            pixels = augment(self._pipeline, rng, image=np.ascontiguousarray(pixels))["image"]
            if rng.random() < 0.15:  # ours, because the JPEG step of albumentations swaps red and blue
                pixels = compress(pixels, int(rng.integers(70, 96))).pixels
        return resized(pixels, self.size)

    def _pair(self, example: Example, twin: Example, rng: np.random.Generator) -> Iterator[View]:
        side = int(rng.choice(tile_sides(example.page.shape, self.scales)))
        # Without a mask the whole page counts as forged, as a generated one is.
        box = place_box(example.page.shape, side, rng, None if example.mask is None else np.flatnonzero(example.mask))
        twin_box = box if twin.page.shape == example.page.shape else place_box(twin.page.shape, side, rng)
        edited = np.argwhere(cut(example.mask, box)) if example.mask is not None else np.empty((0, 2))
        point = rng.choice(edited) / side if len(edited) else rng.random(2)
        spot = np.array([point * self.size, rng.random(2)], np.float32)  # a place in the tile, and one in a crop
        seeds = rng.integers(2**63, size=2).tolist()  # the same for both, so that only the edit tells them apart
        for forged, page, place in ((True, example.page, box), (False, twin.page, twin_box)):
            first, second = (self._degrade(page.crop(place).pixels, seed) for seed in seeds)
            traces = resized_traces(page, place, self.size)
            yield {"pixels": first, "second": second, "traces": traces, "label": forged, "spot": spot}

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        assert twin is not None
        return [view for _ in range(self.count // 2) for view in self._pair(example, twin, rng)]
