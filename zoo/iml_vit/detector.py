"""IML-ViT's inputs, losses and checkpoints."""

from typing import Any, ClassVar

from ...datamodules.common.hub import fetching
from ..detector import Batch, Step
from ..losses import binary_cross_entropy
from ..papers.checkpoints import Checkpoint, Rules, Tensors, renamed, split_by_level
from ..papers.detector import PaperDetector, Release, imdlbenco_framing, trained_in
from ..papers.losses import boundary
from ..papers.sight import Framing
from .network import PATCH, ImlVitNetwork

_VIT_NAMES: Rules = ((r"patch_embed\.proj", "embed"), (r"fc1", "0"), (r"fc2", "2"))
_NAMES: Rules = (
    *_VIT_NAMES,
    (r"^encoder_net", "encoder"),
    (r"(simfp_(2\.[45]|[35]\.[12]|4\.[01]))\.(norm\.)?", lambda found: f"{found[1]}.{int(bool(found[3]))}."),
    (r"^featurePyramid_net\.simfp_(\d)", lambda found: f"pyramid.{int(found[1]) - 2}"),
    (r"^predict_head\.linear_fuse", "head.0"),
    (r"^predict_head\.norm", "head.1"),
    (r"^predict_head\.linear_predict", "head.3"),
)
_MAE_TERMS = "CC BY-NC 4.0 (no commercial use) for MAE's weights, from which it starts"


class ImlVit(PaperDetector):
    backbones = ("encoder",)
    releases: ClassVar[dict[str, Release]] = {
        "authors": Release(
            "a checkpoint from https://drive.google.com/drive/folders/1Ztyiy2cKJVmyusYMUlwuyPecBefTJCPT",
            f"MIT (Xiaochen Ma), those of the training data, and {_MAE_TERMS}",
        ),
        "imdlbenco": trained_in("IMDLBenCo or ForensicHub", _MAE_TERMS),
    }
    test_options: ClassVar[dict[str, Any]] = {
        "width": 32,
        "depth": 1,
        "head_width": 16,
        "trained_side": 64,
        "framing": "native",
        "pretrained": False,
        "crop": 64,
        "window": 64,
    }
    network: ImlVitNetwork

    def __init__(
        self,
        width: int = 768,
        depth: int = 12,
        head_width: int = 256,
        trained_side: int = 1024,
        batch_norm: bool = True,
        edge_weight: float = 20,
        framing: Framing = "pad",
        window: int = 1024,
        **options: Any,
    ) -> None:
        """The defaults are the published network.

        Args:
            width: Channels of the ViT.
            depth: Its blocks.
            head_width: Channels of the pyramid and the head.
            trained_side: The side in pixels that its relative positions are kept for. Others are interpolated.
            batch_norm: False gives the head a layer norm, which the authors offer for very small batches.
            edge_weight: Of the loss in a band along the mask's boundary.
        """
        super().__init__(framing=framing, window=window, **options)
        self.edge_weight, self.network = edge_weight, ImlVitNetwork(width, depth, head_width, trained_side, batch_norm)

    @classmethod
    def translate(cls, tag: str, checkpoint: Checkpoint) -> tuple[Tensors, dict[str, Any]]:
        tensors = renamed(checkpoint.tensors, _NAMES)
        split_by_level(tensors, "head.0", [len(tensors["head.0.bias"])] * 5)
        side = PATCH * (len(tensors["encoder.blocks.2.attn.rel_pos_h"]) + 1) // 2
        settings = {"trained_side": side, "batch_norm": "head.1.running_mean" in tensors}
        return tensors, settings | imdlbenco_framing(checkpoint, "pad", side)

    def start_from_imagenet(self) -> None:
        import timm

        with fetching("MAE's ViT-B"):
            tensors = renamed(timm.create_model("vit_base_patch16_224.mae", pretrained=True).state_dict(), _VIT_NAMES)
        state = self.network.encoder.state_dict()
        self.network.encoder.load_state_dict(state | {name: tensors[name] for name in state if "rel_pos" not in name})

    def losses(self, batch: Batch) -> Step:
        logits, mask = self.network(batch["pixels"]), batch["mask"]
        edge = self.edge_weight * binary_cross_entropy(logits, mask, boundary(mask, 7, 7))
        return {"bce": binary_cross_entropy(logits, mask), "edge": edge}, logits
