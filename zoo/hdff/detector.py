"""HDFF's preprocessing, augmentation and loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import cv2
import numpy as np
import torch

from ...datamodules.images.page import Page
from ...datamodules.images.resizing import resized
from ...datamodules.manifests.samples import Example
from ...datamodules.training.views import View, Views
from ..detector import Batch, Detector, Step
from ..losses import binary_cross_entropy
from ..prediction import Prediction
from ..traces import resized_traces
from .network import HdffNetwork


def preprocess(page: Page, size: int, denoise: float, residues: bool) -> np.ndarray:
    small = resized(page.pixels, size)
    if denoise:  # edge-preserving, because a plain blur is itself a retouch
        small = cv2.bilateralFilter(small, 3, denoise, 1)
    return np.dstack([small, resized_traces(page, (0, 0, page.shape[1], page.shape[0]), size)]) if residues else small


@dataclass(kw_only=True)
class WholeImageViews(Views):
    preprocess: Callable[[Page], np.ndarray]
    count: int = 2
    paired: bool = True

    def __post_init__(self) -> None:
        from ...datamodules.training.augmentation import A

        turn = A.Affine(scale=(0.9, 1.1), keep_ratio=True, rotate=(-10, 10), border_mode=cv2.BORDER_REFLECT_101, p=0.5)
        self._pipeline = A.Compose([A.HorizontalFlip(), turn])

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        """A forgery and its twin are turned alike, so that the edit is all that tells them apart."""
        assert twin is not None
        views, seed = [], rng.integers(2**63)
        for one in (example, twin):
            planes = self.preprocess(one.page)
            if self.augment:
                from ...datamodules.training.augmentation import augment

                planes = augment(self._pipeline, np.random.default_rng(seed), image=planes)["image"]
            views.append({"pixels": planes[..., :3], "traces": planes[..., 3:], "label": one.forged})
        return views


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
        """
        super().__init__(**options)
        self.preprocess = partial(preprocess, size=size, denoise=denoise, residues=residues)
        self.network = HdffNetwork(widths, fused, hidden, residues)

    def views(self, augment: bool) -> Views:
        return WholeImageViews(preprocess=self.preprocess, augment=augment)

    def losses(self, batch: Batch) -> Step:
        logits = self.network(torch.cat([batch["pixels"], batch["traces"]], 3))
        return {"cross_entropy": binary_cross_entropy(logits, batch["label"])}, logits

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        inputs = ((page, (self.preprocess(page),)) for page in pages)
        return [
            Prediction(float(score), cv2.resize(cam, page.shape[::-1]).clip(0, 1))
            for page, (score, cam) in self.run(self.frozen.grad_cam, inputs)
        ]
