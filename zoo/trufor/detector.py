"""TruFor's inputs, losses and answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ...datamodules.common.errors import FileError
from ...datamodules.common.hub import fetching
from ...datamodules.images.page import Page
from ..detector import Batch, Step
from ..localiser import Graph
from ..losses import binary_cross_entropy
from ..papers.checkpoints import INNER_MODEL, Checkpoint, Tensors, read_checkpoint, renamed
from ..papers.detector import PaperDetector, Release, imdlbenco_framing, trained_in
from ..papers.losses import boundary, squared_dice, weighted_cross_entropy
from ..prediction import Prediction
from .checkpoints import ENCODER_NAMES, from_authors
from .network import TruForNetwork

_TERMS = "informational and non-profit use only (GRIP, University Federico II of Naples)"
_SCORE_TENSORS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class TruForPrediction(Prediction):
    confidence: np.ndarray
    """Like `heatmap`: how far each of its pixels can be trusted."""


class TruFor(PaperDetector):
    side_multiple, any_size = 8, True
    backbones = ("image", "noise")
    releases: ClassVar[dict[str, Release]] = {
        "authors": Release(
            "https://www.grip.unina.it/download/prog/TruFor/TruFor_weights.zip",
            _TERMS,
            "7bee48f3476c75616c3c5721ab256ff8",
        ),
        "imdlbenco": trained_in("IMDLBenCo or ForensicHub", f"for Noiseprint++, {_TERMS}"),
    }
    test_options: ClassVar[dict[str, Any]] = {
        "widths": [16, 16, 16, 16],
        "depths": [1, 0, 0, 0],
        "decoder_width": 16,
        "noise_width": 8,
        "noise_depth": 3,
        "pretrained": False,
        "crop": 64,
        "window": 512,
    }
    network: TruForNetwork

    def __init__(
        self,
        widths: Sequence[int] = (64, 128, 320, 512),
        depths: Sequence[int] = (3, 4, 6, 3),
        decoder_width: int = 512,
        noise_width: int = 64,
        noise_depth: int = 17,
        noiseprint: str | None = None,
        freeze_noiseprint: bool = False,
        scored: bool = True,
        normalised_twice: bool = False,
        window: int = 2048,
        **options: Any,
    ) -> None:
        """The defaults are the published network.

        Args:
            widths: Channels of each encoder's four stages.
            depths: Blocks in each stage.
            decoder_width: Channels of the map's decoder, and of the confidence's.
            noise_width: Channels of Noiseprint++.
            noise_depth: Its layers.
            noiseprint: The authors' file noiseprint++.th, to start from and to keep frozen.
            freeze_noiseprint: Keep it frozen without that file, in weights that already hold it.
            scored: Whether it has the confidence map and the image score. Without them, the map's peak is the score.
            normalised_twice: IMDLBenCo standardises the pixels before a network that does so again.
        """
        super().__init__(window=window, **options)
        self.noiseprint_file = noiseprint
        self.network = TruForNetwork(widths, depths, decoder_width, noise_width, noise_depth, scored, normalised_twice)
        self.network.extractor.requires_grad_(not (noiseprint or freeze_noiseprint))

    @classmethod
    def translate(cls, tag: str, checkpoint: Checkpoint) -> tuple[Tensors, dict[str, Any]]:
        if tag == "authors":
            tensors, settings = checkpoint.tensors, {"scored": "detection.0.bias" in checkpoint.tensors}
        else:
            tensors = renamed(checkpoint.tensors, INNER_MODEL)
            # Its usual second phase saves both heads untrained. Only its third trains the score, and nothing else.
            settings = {"scored": checkpoint.trained == _SCORE_TENSORS, "normalised_twice": True}
            settings |= imdlbenco_framing(checkpoint, "resize", 512)
        return from_authors(tensors, settings["scored"]), settings | {"freeze_noiseprint": True}

    def initialise(self) -> None:
        super().initialise()
        if self.noiseprint_file:
            try:
                self.network.extractor.load_state_dict(read_checkpoint(self.noiseprint_file).tensors)
            except RuntimeError as error:
                raise FileError(self.noiseprint_file, "not a Noiseprint++ of this size") from error

    def start_from_imagenet(self) -> None:
        from segmentation_models_pytorch.encoders import get_encoder

        with fetching("mit_b2"):
            tensors = renamed(get_encoder("mit_b2", weights="imagenet").state_dict(), [*ENCODER_NAMES, ("^image.", "")])
        for encoder in (self.network.image, self.network.noise):
            encoder.load_state_dict(tensors)

    def losses(self, batch: Batch) -> Step:
        (logits, confidence, score), mask = self.network(batch["pixels"]), batch["mask"]
        losses = {"bce": 0.3 * weighted_cross_entropy(logits, mask), "dice": 0.7 * squared_dice(logits, mask)}
        if confidence is not None:
            rightness, sure = torch.where(mask, logits, -logits).detach().sigmoid(), 1 - boundary(mask, 11, 15)
            losses["confidence"] = ((confidence.sigmoid() - rightness).square() * sure).sum() / sure.sum().clamp(min=1)
            losses["score"] = 0.5 * binary_cross_entropy(score, batch["label"])
        return losses, logits

    def window_outputs(self, network: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        logits, confidence, score = network(*inputs)
        return (logits + self.map_offset).sigmoid(), *(() if score is None else (score.sigmoid(), confidence.sigmoid()))

    def graphs(self, page: Page) -> dict[str, Graph]:
        return {"": super().graphs(page)[""]._replace(outputs=("map", "score", "confidence"))}

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        if self.network.confidence is None:
            return super().analyse(pages)
        return [
            TruForPrediction(score or 0.0, heatmap, details={"confidence": float(trust.mean())}, confidence=trust)
            for (heatmap, trust), score in self.surveyed(pages)
        ]
