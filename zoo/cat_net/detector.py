"""CAT-Net's inputs, loss and checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from ...datamodules.common.errors import FileError
from ...datamodules.common.hub import fetching
from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Box, Page
from ...datamodules.training.views import View
from ..detector import Batch, Step
from ..layers import IMAGENET_MEAN, IMAGENET_STD, Normalise
from ..papers.checkpoints import INNER_MODEL, Checkpoint, Rules, Tensors, keep_one_logit, renamed, split_by_level
from ..papers.detector import PaperDetector, Release, check_coefficients, imdlbenco_framing, trained_in
from ..papers.losses import weighted_cross_entropy
from ..papers.sight import Coefficients, JpegSight, Sight
from .network import CatNetwork

_NAMES: Rules = (
    (r"^(conv|bn)([12])", lambda found: f"stem.{3 * (int(found[2]) - 1) + (found[1] == 'bn')}"),
    (r"^layer1", "stem.6"),
    (r"^dc_layer0_dil", "volume"),
    (r"^dc_layer1_tail\.(\d)", lambda found: f"volume.{int(found[1]) + 3}"),
    (r"^dc_layer2", "frequencies"),
    (r"^transition4", "joint.enter"),
    (r"^stage5", "joint.exchanges"),
    (r"^transition(\d)", lambda found: f"image.{int(found[1]) - 1}.enter"),
    (r"^stage(\d)", lambda found: f"image.{int(found[1]) - 2}.exchanges"),
    (r"^dc_transition(\d)", lambda found: f"dct.{int(found[1]) - 2}.enter"),
    (r"^dc_stage(\d)", lambda found: f"dct.{int(found[1]) - 3}.exchanges"),
    (r"^last_layer", "head"),
)
_TERMS = "CC BY 4.0 (Myung-Joon Kwon) for the DCT stream's start"
_MEAN, _STD = np.array(IMAGENET_MEAN), np.array(IMAGENET_STD)


@dataclass(frozen=True, kw_only=True)
class _ImdlBenCoSight(JpegSight):
    """Its coefficients are those of the standardised pixels, wrapped round into bytes and saved at quality 75."""

    def seen(self, page: Page) -> Page:
        return Sight.seen(self, page)

    def inputs(self, seen: Page, box: Box) -> View:
        pixels = seen.crop(box).pixels
        wrapped = compress(((pixels / 255 - _MEAN) / _STD).astype(np.int8).view(np.uint8), 75)
        return super().inputs(wrapped, (0, 0, pixels.shape[1], pixels.shape[0])) | {"pixels": pixels}


class CatNet(PaperDetector):
    packs = False  # each new size of image would lay all its kernels out again
    side_multiple = smallest_side = 8
    any_size = True
    backbones = ("stem", "image")
    releases: ClassVar[dict[str, Release]] = {
        "authors": Release(
            "CAT_full_v2.pth.tar, or v1, from https://drive.google.com/drive/folders/1hBEfnFtGG6q_srBHVEmbF3fTq0IhP8jq",
            "CC BY 4.0 (Myung-Joon Kwon), and those of the training images",
        ),
        "imdlbenco": trained_in("IMDLBenCo", _TERMS),
        "forensichub": trained_in("ForensicHub's document benchmark", _TERMS),
    }
    test_options: ClassVar[dict[str, Any]] = {
        "width": 8,
        "stem_width": 8,
        "depth": 1,
        "exchanges": [0, 0, 0, 0, 0, 1],
        "dct": "recomputed",
        "pretrained": False,
        "crop": 64,
        "window": 512,
    }
    network: CatNetwork

    def __init__(
        self,
        width: int = 48,
        stem_width: int = 64,
        depth: int = 4,
        exchanges: Sequence[int] = (1, 4, 3, 3, 2, 1),
        dct: Coefficients = "stored",
        imdlbenco: bool = False,
        imdlbenco_dct: bool = False,
        window: int = 2048,
        **options: Any,
    ) -> None:
        """The defaults are the published network.

        Args:
            width: Channels of the finest level. Each coarser one has twice as many.
            stem_width: Channels of both streams' first layers.
            depth: Blocks between two exchanges.
            exchanges: How many there are in the pixels' three stages, the DCT's two and the joint one.
            dct: Coefficients from the file, as the authors take them, or from the pixels, which needs no jpegio.
            imdlbenco: IMDLBenCo's variant, which standardises the pixels twice and enlarges its map bicubically.
            imdlbenco_dct: Take the coefficients from the standardised pixels, as IMDLBenCo's loader does.
        """
        super().__init__(window=window, **options)
        self.dct, self.imdlbenco, self.imdlbenco_dct = check_coefficients(dct), imdlbenco, imdlbenco_dct
        mean, std = (_MEAN + 127.5 * _STD, 127.5 * _STD) if imdlbenco else np.full((2, 3), 0.5)
        self.network = CatNetwork(width, stem_width, depth, exchanges, Normalise(mean.tolist(), std.tolist()))

    @classmethod
    def translate(cls, tag: str, checkpoint: Checkpoint) -> tuple[Tensors, dict[str, Any]]:
        if tag == "imdlbenco" and "if_predict_mask" in checkpoint.options:  # the tensors alone would fit
            raise FileError("", "ForensicHub wrote it")
        tensors = renamed(checkpoint.tensors, _NAMES if tag == "authors" else [*INNER_MODEL, *_NAMES])
        split_by_level(tensors, "head.0", [24, 48, 96, 192])
        keep_one_logit(tensors, "head.3")
        if tag != "imdlbenco":
            return tensors, {"imdlbenco": True, "window": 512} if tag == "forensichub" else {}
        settings = {"imdlbenco": True, "imdlbenco_dct": True}
        return tensors, settings | imdlbenco_framing(checkpoint, "resize", 512)

    def start_from_imagenet(self) -> None:
        import timm

        with fetching("hrnet_w48"):
            tensors = renamed(timm.create_model("hrnet_w48.ms_in1k", pretrained=True).state_dict(), _NAMES)
        state = self.network.state_dict()
        self.network.load_state_dict(state | {name: tensors[name] for name in state if name.startswith(self.backbones)})

    @property
    def sight(self) -> Sight:
        return (_ImdlBenCoSight if self.imdlbenco_dct else JpegSight)(dct=self.dct, **self.geometry)

    def losses(self, batch: Batch) -> Step:
        logits = self.network(batch["pixels"], batch["table"], batch["coefficients"])
        return {"bce": weighted_cross_entropy(logits, batch["mask"])}, logits

    def window_outputs(self, network: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not self.imdlbenco:
            return super().window_outputs(network, *inputs)
        coarse = (network.coarse_logits(*inputs) + self.map_offset).sigmoid()
        return (F.interpolate(coarse, inputs[0].shape[1:3], mode="bicubic")[:, 0].clamp(0, 1),)
