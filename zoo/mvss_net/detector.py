"""MVSS-Net's inputs, losses and checkpoints."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch.nn.functional as F
from torch import Tensor

from ...datamodules.common.errors import FileError
from ...datamodules.common.hub import fetching
from ...datamodules.common.progress import log
from ..detector import Batch, Step
from ..losses import binary_cross_entropy
from ..papers.checkpoints import Checkpoint, Rules, Tensors, renamed
from ..papers.detector import PaperDetector, Release, imdlbenco_framing, trained_in
from ..papers.losses import boundary, squared_dice
from ..papers.sight import Framing
from .network import MvssNetwork

_RESNET_NAMES: Rules = (
    (r"(^|model\.)fc\.", None),
    (r"(^|model\.)conv1", r"\g<1>0.0"),
    (r"(^|model\.)bn1", r"\g<1>0.1"),
    (r"(^|model\.)layer", r"\1"),
)
_NAMES: Rules = (
    *_RESNET_NAMES,
    (r"^model", "image"),
    (r"^noise_extractor\.model", "noise"),
    (r"^constrain_conv", "bayar"),
    (r"^sobel_([xy])(\d)", lambda found: f"edges.{'across' if found[1] == 'x' else 'down'}.{int(found[2]) - 1}"),
    (r"^(erb_\w+)\.conv1", r"\1.reduce"),
    (r"^(erb_\w+)\.conv2", r"\1.refine.0"),
    (r"^(erb_\w+)\.bn", r"\1.refine.1"),
    (r"^(erb_\w+)\.conv3", r"\1.refine.3"),
    (r"^erb_(db|trans)_(\d)", lambda found: f"edges.{'levels' if found[1] == 'db' else 'sums'}.{int(found[2]) - 1}"),
    (r"^head\.conv_([pc])(\d)", lambda found: f"{found[1]}am.{2 * int(found[2]) - 2}"),
    (r"^head\.([pc]am)", r"\1.1"),
    (r"^pam", "places"),
    (r"^cam", "channels"),
    (r"conv_([bcd])", lambda found: f"qkv.{'bcd'.index(found[1])}"),
    (r"alpha|beta", "gain"),
    (r"^head\.", ""),
)


class MvssNet(PaperDetector):
    packs_float32 = False
    side_multiple = 16
    backbones = ("image", "noise")
    releases: ClassVar[dict[str, Release]] = {
        "authors": Release(
            "mvssnet_casia.pt or mvssnet_defacto.pt from "
            "https://drive.google.com/drive/folders/1CztGkd91xF1QqEXuc2n8rVDTBJ7X695U",
            "none stated by the authors; those of CASIA v2 or DEFACTO apply",
        ),
        "imdlbenco": trained_in("IMDLBenCo or ForensicHub", "those of ResNet-50's ImageNet weights"),
    }
    test_options: ClassVar[dict[str, Any]] = {
        "width": 2,
        "depths": [1, 1, 1, 1],
        "framing": "native",
        "pretrained": False,
        "crop": 64,
    }
    network: MvssNetwork

    def __init__(
        self,
        width: int = 64,
        depths: Sequence[int] = (3, 4, 6, 3),
        blue_first: bool = True,
        framing: Framing = "resize",
        **options: Any,
    ) -> None:
        """The defaults are the published network.

        Args:
            width: Channels of each ResNet's stem. All other widths follow from it.
            depths: Blocks in each stage.
            blue_first: The authors give it pixels in OpenCV's order, and IMDLBenCo in the usual one.
        """
        super().__init__(framing=framing, **options)
        self.network = MvssNetwork(width, depths, blue_first)

    @classmethod
    def translate(cls, tag: str, checkpoint: Checkpoint) -> tuple[Tensors, dict[str, Any]]:
        tensors = renamed(checkpoint.tensors, _NAMES)
        if tag == "authors":
            if checkpoint.key == "model":  # the tensors alone would fit, and see red as blue
                raise FileError("", "IMDLBenCo or ForensicHub wrote it")
            return tensors, {}
        if checkpoint.options.get("no_model_eval"):
            log.warning("IMDLBenCo tested these weights in training mode (--no_model_eval), so its maps will differ")
        return tensors, {"blue_first": False, **imdlbenco_framing(checkpoint, "resize", 512)}

    def start_from_imagenet(self) -> None:
        import timm

        with fetching("resnet50"):
            tensors = renamed(timm.create_model("resnet50.tv_in1k", pretrained=True).state_dict(), _RESNET_NAMES)
        for resnet in (self.network.image, self.network.noise):
            resnet.load_state_dict(tensors)

    def losses(self, batch: Batch) -> Step:
        logits, levels = self.network.with_levels(batch["pixels"])
        edges = F.max_pool2d(boundary(batch["mask"], 3, 3)[:, None], 4)[:, 0]
        return {
            "dice": 0.16 * squared_dice(logits, batch["mask"]),
            "image": 0.04 * binary_cross_entropy(logits.amax((1, 2)), batch["label"]),
            "edge": 0.8 * squared_dice(self.network.edges(levels), edges),
        }, logits

    def window_outputs(self, network: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        logits = network(*inputs)
        return (logits + self.map_offset).sigmoid(), logits.amax((1, 2)).sigmoid()
