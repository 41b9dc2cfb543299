"""HDFF's options, losses and predictions."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import cv2
import torch
import torch.nn.functional as F

from ...datamodules.images.page import Page
from ...datamodules.training.views import Views
from ..detector import Batch, Detector, Step
from ..losses import binary_cross_entropy
from ..prediction import Prediction
from .inputs import TEXTURE_BLURS, WholeImageViews, preprocess
from .network import HdffNetwork

_EDITED_SHARE_OF_A_CELL = 0.2


class Hdff(Detector):
    packs = True
    subject = "faces"
    backbones = ("stages",)
    test_options: ClassVar[dict[str, Any]] = {"widths": [8, 16, 16], "fused": 16, "size": 64}
    network: HdffNetwork

    def __init__(
        self,
        widths: Sequence[int] = (16, 32, 64, 96),
        fused: int = 64,
        hidden: int = 128,
        size: int = 256,
        denoise: float = 5.0,
        residues: bool = False,
        texture: bool = False,
        standardise: bool = False,
        mask_weight: float = 0,
        **options: Any,
    ) -> None:
        """
        Args:
            widths: Channels of each stage; each halves the resolution.
            fused: Channels after the stages are pooled to one size and joined.
            hidden: Units of the fully connected layer.
            size: The side that every image is resized to.
            denoise: The bilateral filter's sigma in grey levels; 0 turns it off.
            residues: Whether the network also sees the image's grain and its traces of JPEG compression.
            texture: Whether it also sees how much fine detail each spot has at the image's own size.
            standardise: Whether colours are standardised, or only scaled to [0, 1].
            mask_weight: The weight of a loss that asks the fused maps where the edit is, if its mask is known.
        """
        super().__init__(**options)
        self.preprocess = partial(preprocess, size=size, denoise=denoise, residues=residues, texture=texture)
        self.mask_weight = mask_weight
        self.network = HdffNetwork(
            widths, fused, hidden, residues, len(TEXTURE_BLURS) * texture, standardise, locates=mask_weight > 0
        )

    def views(self, augment: bool) -> Views:
        return WholeImageViews(preprocess=self.preprocess, augment=augment)

    def losses(self, batch: Batch) -> Step:
        fused = self.network.fused_maps(torch.cat([batch["pixels"], batch["traces"]], 3))
        logits = self.network.classify(fused)
        losses = {"cross_entropy": binary_cross_entropy(logits, batch["label"])}
        if self.network.locate:
            edited = F.adaptive_avg_pool2d(batch["edited"].float(), fused.shape[2]) > _EDITED_SHARE_OF_A_CELL
            weights = self.mask_weight * batch["localised"].float()[:, None, None]
            losses["mask"] = binary_cross_entropy(self.network.locate(fused)[:, 0], edited, weights)
        return losses, logits

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        inputs = ((page, (self.preprocess(page),)) for page in pages)
        return [
            Prediction(float(score), cv2.resize(cam, page.shape[::-1]).clip(0, 1))
            for page, (score, cam) in self.run(self.frozen.grad_cam, inputs)
        ]
