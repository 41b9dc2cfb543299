"""DTD's inputs, losses and whole-page procedure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image

from ...datamodules.common.hub import fetching
from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Box, Page, cut, table_of
from ...datamodules.training.views import View
from ..detector import Batch, Step
from ..inference.tiling import starts
from ..losses import binary_cross_entropy
from ..papers.checkpoints import Checkpoint, Tensors, renamed
from ..papers.detector import PaperDetector, Release, check_coefficients, trained_in
from ..papers.sight import Coefficients, JpegSight, Sight
from .checkpoints import CONVNEXT_NAMES, SWIN_NAMES, from_authors
from .network import DtdNetwork


@dataclass(frozen=True, kw_only=True)
class _DtdSight(JpegSight):
    """As the authors' script for whole receipts."""

    forensichub: bool

    def seen(self, page: Page) -> Page:
        """A page with a side below the window is padded with white, made grey and saved at quality 95."""
        if self.framing != "native" or min(page.shape) >= self.window:
            return super().seen(page)
        height, width = (max(side, self.window) for side in page.shape)
        blue_first = Image.fromarray(cut(page.pixels, (0, 0, width, height), 255)[..., ::-1])
        grey = np.array(blue_first.convert("L").convert("RGB"))
        return replace(compress(grey, 95), pixels=grey)

    def boxes(self, seen: Page) -> list[Box]:
        """Whole windows over the whole JPEG blocks."""
        rows, columns = (
            [grid + max(start, 0) for start in starts((side - grid) // 8 * 8, self.window, self.window)]
            for side, grid in zip(seen.shape, seen.grid, strict=True)
        )
        return [(left, top, left + self.window, top + self.window) for top in rows for left in columns]

    def inputs(self, seen: Page, box: Box) -> View:
        inputs = super().inputs(seen, box)
        if self.forensichub and inputs["table"].max() > 61:  # it passes any coarser table off as quality 75's
            inputs["table"] = table_of(compress(seen.pixels[:8, :8], 75)).astype(np.int32)
        return inputs


class Dtd(PaperDetector):
    packs_float32 = False
    subject = "documents"
    backbones = ("visual", "swin")
    releases: ClassVar[dict[str, Release]] = {
        "authors": Release(
            "dtd_doctamper.pth or dtd_sroie.pth from "
            "https://drive.google.com/drive/folders/11Ep8PJIrlIveudQaRulDOBENHGqw762a",
            "none stated by the authors; DocTamper, its training data, is for non-commercial use only",
        ),
        "forensichub": trained_in("ForensicHub", "those of its backbones' ImageNet weights"),
    }
    test_options: ClassVar[dict[str, Any]] = {
        "width": 6,
        "depth": 1,
        "dct_width": 8,
        "swin": [[1, 4, 1], [0, 4, 1], [0, 2, 1]],
        "dct": "recomputed",
        "pretrained": False,
        "crop": 64,
        "window": 64,
    }
    network: DtdNetwork

    def __init__(
        self,
        width: int = 96,
        depth: int = 3,
        dct_width: int = 256,
        swin: Sequence[Sequence[int]] = ((2, 16, 2), (18, 16, 1), (2, 8, 1)),
        dct: Coefficients = "stored",
        forensichub: bool = False,
        **options: Any,
    ) -> None:
        """The defaults are the published network.

        Args:
            width: Channels at stride 4. Each coarser level has twice as many.
            depth: Blocks in each ConvNeXt stage, and in the DCT head.
            dct_width: Channels of the DCT head.
            swin: For each of its three stages: blocks, window, and windows a side that its shift is masked for.
            dct: Coefficients from the file, as the authors take them, or from the pixels, which needs no jpegio.
            forensichub: ForensicHub's variant, with a wider last layer and its own normalisation.
        """
        sides = (window * span * 8 << stage for stage, (_, window, span) in enumerate(swin))
        self.side_multiple = self.smallest_side = math.lcm(*sides)
        super().__init__(**options)
        self.dct, self.forensichub = check_coefficients(dct), forensichub
        self.network = DtdNetwork(width, depth, dct_width, swin, forensichub, green=0.456 if forensichub else 0.455)

    @classmethod
    def translate(cls, tag: str, checkpoint: Checkpoint) -> tuple[Tensors, dict[str, Any]]:
        tensors, settings = from_authors(renamed(checkpoint.tensors, [(r"^model\.", "")]), tag == "forensichub")
        return tensors, settings | {"forensichub": tag == "forensichub"}

    def start_from_imagenet(self) -> None:
        import timm

        with fetching("ConvNeXt-S and Swin V2-S"):
            visual = renamed(timm.create_model("convnext_small.fb_in1k", pretrained=True).state_dict(), CONVNEXT_NAMES)
            swin = renamed(timm.create_model("swinv2_small_window16_256", pretrained=True).state_dict(), SWIN_NAMES)
        visual["0.0.weight"] = torch.cat([visual["0.0.weight"], torch.zeros_like(visual["0.0.weight"])], 1)
        self.network.visual.load_state_dict(visual)
        coordinates = {name: one for name, one in self.network.swin.state_dict().items() if "coords" in name}
        self.network.swin.load_state_dict(swin | coordinates)

    @property
    def sight(self) -> Sight:
        return _DtdSight(dct=self.dct, forensichub=self.forensichub, **self.geometry)

    def losses(self, batch: Batch) -> Step:
        from segmentation_models_pytorch.losses import LovaszLoss

        logits, mask = self.network(batch["pixels"], batch["table"], batch["coefficients"]), batch["mask"]
        lovasz = LovaszLoss("multiclass")(torch.stack([torch.zeros_like(logits), logits], 1), mask.long())
        return {"bce": binary_cross_entropy(logits, mask), "lovasz": lovasz}, logits
