"""DiffNet's inputs, losses and whole-page procedure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from cachetools import LRUCache, cached
from torch import Tensor

from ...datamodules.common.errors import UserError, unknown
from ...datamodules.common.hub import fetching
from ...datamodules.common.progress import log
from ...datamodules.images.coefficients import require_jpegio, stored_coefficients
from ...datamodules.images.dct import quantized_dct
from ...datamodules.images.page import Box, Page, cut, table_of
from ...datamodules.training.views import CropViews, View, Views
from ..detector import Batch, Step
from ..inference.batching import Arrays
from ..inference.faint_regions import best_offset_and_peak, drop_faint_regions
from ..inference.tiling import cover
from ..localiser import Localiser, Mapped
from ..prediction import PIXEL_THRESHOLD, Prediction
from ..weights.folder import read_tensors
from ..weights.state import load_own_state
from . import checkpoints
from .dct_branch import LEVELS
from .discrepancy import FAMILIES
from .losses import diffnet_losses, page_losses
from .network import DiffNetwork

_DCT_SOURCES = ("recomputed", "stored", "lattices", "none")
_stored = cached(LRUCache(1))(stored_coefficients)  # a page's windows are asked for in a row


def window_coefficients(page: Page, box: Box) -> np.ndarray:
    """For a window on the JPEG grid: the file's own coefficients, and computed ones where it has none."""
    pixels, table = (torch.from_numpy(np.ascontiguousarray(a))[None] for a in (page.crop(box).pixels, table_of(page)))
    computed = quantized_dct(pixels, table)[0].clamp(max=LEVELS).numpy().astype(np.int16)
    if (blocks := _stored(page)) is None:
        return computed
    left, top, right, bottom = (-(-(edge - page.grid[1 - axis % 2]) // 8) for axis, edge in enumerate(box))
    down, across = (int(start > 0) for start in page.grid)
    own = cut(blocks, (left + across, top + down, right + across, bottom + down), -1).reshape(computed.shape)
    return np.where(own < 0, computed, own)


@dataclass(kw_only=True)
class StoredDctViews(CropViews):
    def arrays(self, page: Page, box: Box, mask: np.ndarray, rng: np.random.Generator) -> View:
        return super().arrays(page, box, mask, rng) | {"coefficients": window_coefficients(page, box)}


class DiffNet(Localiser):
    packs = takes_table = True
    smallest_side = 128
    subject = "documents"
    backbones = ("trunk",)
    test_options: ClassVar[dict[str, Any]] = {
        "widths": [16, 16, 16, 16],
        "depths": [1, 1, 1, 1],
        "dct_depth": 1,
        "neck_width": 16,
        "crop": 128,
    }
    network: DiffNetwork
    least_peak: Tensor
    """What a region must rise above somewhere to stay in the map."""

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128),
        depths: Sequence[int] = (1, 1, 2, 1),
        dct_depth: int = 2,
        neck_width: int = 32,
        refine_depth: int = 1,
        dct: Literal["recomputed", "stored", "lattices", "none"] = "recomputed",
        families: Literal["both", "anchored", "free"] = "both",
        zero_sum: bool = True,
        skip: float = 0.1,
        drop_path: float = 0.0,
        forged_weight: float = 2.0,
        authors_windows: bool = False,
        pretrained_trunk: str | None = None,
        pretrained_blocks: str | None = None,
        grain: bool = False,
        objective: Literal["authors", "pages"] = "authors",
        crop: int = 192,
        learning_rate: float = 2e-3,
        **options: Any,
    ) -> None:
        """The defaults are the compact network.

        Args:
            widths: Channels of the trunk's four stages. The DCT branch is as wide as the second.
            depths: Blocks in each stage.
            dct_depth: Blocks in the DCT branch.
            neck_width: Channels from the discrepancy blocks on.
            refine_depth: Blocks at stride 32.
            dct: Coefficients from the pixels, as the authors take them; from the file; set against the lattices
                of earlier compressions; or no DCT branch.
            families: Which zero-sum filters each channel has.
            zero_sum: False frees the centre of each filter.
            skip: How much of a discrepancy block's input bypasses its filters.
            drop_path: The highest stochastic depth rate in the trunk; half of it in the DCT branch.
            forged_weight: The focal loss's weight on forged pixels.
            authors_windows: Full-size windows that may leave the JPEG grid, as in the authors' code.
            pretrained_trunk: A timm ConvNeXt-V2 to start the trunk from.
            pretrained_blocks: One whose third stage starts the DCT and refinement blocks.
            grain: Whether the trunk also gets features of the finest detail.
            objective: The authors' losses, or ours, which draw fewer regions on clean pages.
        """
        super().__init__(crop=crop, learning_rate=learning_rate, **options)
        for name, value, offered in (("dct", dct, _DCT_SOURCES), ("objective", objective, ("authors", "pages"))):
            if value not in offered:
                raise unknown(name, value, offered)
        if dct == "stored":
            require_jpegio()
            if authors_windows:
                raise UserError("dct=stored needs windows on the JPEG grid; set authors_windows=false")
        self.stored, self.forged_weight, self.authors_windows = (dct == "stored", forged_weight, authors_windows)
        self.pretrained = pretrained_trunk, pretrained_blocks
        self.register_buffer("least_peak", torch.tensor(PIXEL_THRESHOLD))
        self.network = DiffNetwork(
            widths,
            depths,
            None if dct == "none" else dct_depth,
            neck_width,
            refine_depth,
            FAMILIES if families == "both" else [families],
            zero_sum,
            skip,
            drop_path,
            dct == "lattices",
            grain,
        )
        self.objective = objective
        for block in self.network.discrepancy:
            block.reports_activity = objective == "authors"  # type: ignore[assignment]

    @classmethod
    def published(cls, tag: str, file: str | None = None, **options: Any) -> Self:
        """The authors' weights, from the Hub or from `file`."""
        name, window = checkpoints.RELEASES[tag]
        log.warning("diffnet.%s is licensed %s", tag, checkpoints.LICENCE)
        if file is None:
            from huggingface_hub import hf_hub_download

            with fetching(f"{checkpoints.REPOSITORY}/{name}"):
                file = hf_hub_download(checkpoints.REPOSITORY, name)
        tensors = checkpoints.from_authors(read_tensors(file))
        settings: dict[str, Any] = {"crop": window, "window": window, "authors_windows": True, "learning_rate": 1e-4}
        detector = cls(**checkpoints.PUBLISHED_SIZE | settings | options)
        state = {f"network.{key}": tensor for key, tensor in tensors.items()}
        uncalibrated = {"map_offset": detector.map_offset, "least_peak": detector.least_peak}
        load_own_state(detector, state | uncalibrated, file)
        detector.card.licence = checkpoints.LICENCE
        return detector

    def initialise(self) -> None:
        checkpoints.start_from_imagenet(self.network, *self.pretrained)

    def views(self, augment: bool) -> Views:
        return (StoredDctViews if self.stored else CropViews)(size=self.crop, count=4, augment=augment)

    def losses(self, batch: Batch) -> Step:
        output = self.network(batch["pixels"], batch["table"], batch.get("coefficients"))
        if self.objective == "pages":
            return page_losses(output, batch["mask"], self.forged_weight), output.logits
        # Validation always takes the final weighting, so that its loss can be compared over time.
        progress = self.progress if self.training else torch.ones_like(self.progress)
        return diffnet_losses(output, batch["mask"], self.forged_weight, progress), output.logits

    def boxes(self, page: Page) -> list[Box]:
        return cover(page.shape, self.window) if self.authors_windows else super().boxes(page)

    def window_inputs(self, page: Page) -> Iterator[tuple[Box, Arrays]]:
        for box, inputs in super().window_inputs(page):
            yield box, (*inputs, window_coefficients(page, box)) if self.stored else inputs

    def window_outputs(self, network: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        output = network(*inputs)
        return (output.logits + self.map_offset).sigmoid(), output.image_logits.sigmoid()

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        predictions, least_peak = super().analyse(pages), float(self.least_peak)
        for prediction in predictions:
            assert prediction.heatmap is not None
            drop_faint_regions(prediction.heatmap, least_peak)
        return predictions

    def calibrate_map(self, mapped: Iterable[Mapped]) -> None:
        offset, peak = best_offset_and_peak((heatmap, mask) for _, heatmap, mask in mapped)
        self.map_offset.fill_(offset)
        self.least_peak.fill_(peak)
