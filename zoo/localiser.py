"""The base of detectors that segment a page window by window."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..datamodules.common.errors import UserError
from ..datamodules.common.progress import track
from ..datamodules.images.page import Box, Page, table_of
from ..datamodules.training.views import CropViews, Views
from ..datamodules.training.whole_pages import CalibrationPages
from .detector import Batch, Detector, Step
from .inference.batching import Arrays
from .inference.tiling import MaximumCanvas, cover_on_grid
from .losses import binary_cross_entropy, dice
from .prediction import Prediction, peak_score
from .training.calibration import best_map_offsets

Mapped = tuple[Page, np.ndarray, np.ndarray]
"""A forged page, its stitched map before any calibration, and its mask."""


class Graph(NamedTuple):
    function: Callable[..., tuple[Tensor, ...]]
    """Takes the network and a batch of each input."""
    inputs: tuple[np.ndarray, ...]
    outputs: tuple[str, ...]


class Localiser(Detector):
    """A subclass need only set `network`, from (N, H, W, 3) uint8 pixels to (N, H, W) logits."""

    side_multiple = 32
    takes_table = False
    """Whether the network also takes each window's (N, 8, 8) quantization table."""
    smallest_side = 32
    map_offset: Tensor
    """Added to every pixel's logit at inference; see `calibrate`."""

    def __init__(self, crop: int = 256, window: int = 512, **options: Any) -> None:
        """
        Args:
            crop: The side of a training crop.
            window: The largest side of a window at inference. It bounds memory.
        """
        super().__init__(**options)
        self.crop, self.window = crop, window
        self.check_sides(crop, window)
        self.register_buffer("map_offset", torch.zeros(()))

    def check_sides(self, *sides: int) -> None:
        if any(side % self.side_multiple or side < self.smallest_side for side in sides):
            raise UserError(f"crop and window must be multiples of {self.side_multiple}, from {self.smallest_side}")

    def views(self, augment: bool) -> Views:
        return CropViews(size=self.crop, count=2, augment=augment)

    def losses(self, batch: Batch) -> Step:
        logits = self.network(batch["pixels"]).float()
        return {"bce": binary_cross_entropy(logits, batch["mask"]), "dice": dice(logits, batch["mask"])}, logits

    def boxes(self, page: Page) -> list[Box]:
        return cover_on_grid(page, self.window, self.side_multiple, self.smallest_side)

    def window_inputs(self, page: Page) -> Iterator[tuple[Box, Arrays]]:
        table = (table_of(page),) if self.takes_table else ()
        return ((box, (page.crop(box).pixels, *table)) for box in self.boxes(page))

    def window_outputs(self, network: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Each window's probability map and, if the method has one, its score."""
        return ((network(*inputs).float() + self.map_offset).sigmoid(),)

    def graphs(self, page: Page) -> dict[str, Graph]:
        """What to export, by the suffix of its file's name, with inputs cut from a page of one window."""
        _, inputs = next(self.window_inputs(page))
        return {"": Graph(self.window_outputs, inputs, ("map", "score"))}

    def stitched(self, pages: Sequence[Page]) -> list[tuple[np.ndarray, float | None]]:
        """Each page's map and, if the method scores windows, the highest score."""
        network, canvases = self.frozen, [MaximumCanvas(page.shape) for page in pages]
        scores: list[list[float]] = [[] for _ in pages]
        windows = (((n, box), inputs) for n, page in enumerate(pages) for box, inputs in self.window_inputs(page))
        for (n, box), (values, *score) in self.run(lambda *batch: self.window_outputs(network, *batch), windows):
            canvases[n].add(box, values)
            scores[n] += map(float, score)
        return [(canvas.map, max(found, default=None)) for canvas, found in zip(canvases, scores, strict=True)]

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [
            Prediction(peak_score(heatmap) if score is None else score, heatmap)
            for heatmap, score in self.stitched(pages)
        ]

    def prepare_to_finetune(self) -> int:
        self.crop = self.card.finetuning.get("crop", self.crop)
        return super().prepare_to_finetune()

    def calibrate(self, pages: CalibrationPages) -> None:
        """Training crops hold far more tampering than pages do, so 0.5 is first moved to where it serves pages."""
        examples = track(pages.examples(forged=True, localised=True), "Calibrating the map")
        self.map_offset.zero_()
        self.calibrate_map((e.page, self.stitched([e.page])[0][0], e.mask) for e in examples if e.mask is not None)
        super().calibrate(pages)

    def calibrate_map(self, mapped: Iterable[Mapped]) -> None:
        (offset,) = best_map_offsets(([heatmap], mask) for _, heatmap, mask in mapped)
        self.map_offset.fill_(offset)
