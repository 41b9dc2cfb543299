"""A frozen ViT with LoRA and a small convolutional head (arXiv 2604.16083)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ...datamodules.common.errors import UserError
from ...datamodules.common.hub import PINNED_COMMITS, fetching
from ...datamodules.images.page import Page
from ...datamodules.images.resizing import reduced, resize_mask, resized
from ...datamodules.manifests.samples import Example
from ...datamodules.training.views import CropViews, View, Views
from ..detector import Batch, Step
from ..layers import Normalise, Tunable, choose_attention, conv_unit, enlarge
from ..localiser import Localiser
from ..losses import binary_cross_entropy, grow
from ..training.adapters import add_lora, backbone_keys, merge_lora

_EDGE_BAND = 7


def _pinned_copy(backbone: str) -> str | Path:
    """A pinned backbone's local folder. Given its name, transformers asks the Hub for adapters at every load."""
    from huggingface_hub import hf_hub_download

    if (commit := PINNED_COMMITS.get(backbone)) is None:
        return backbone
    files = [hf_hub_download(backbone, name, revision=commit) for name in ("config.json", "model.safetensors")]
    return Path(files[0]).parent


class VitNetwork(Tunable):
    def __init__(self, backbone: str | dict[str, int], rank: int, width: int) -> None:
        from transformers import AutoModel, Dinov2Config

        super().__init__()
        if isinstance(backbone, dict):
            self.backbone = AutoModel.from_config(Dinov2Config(**backbone))
        else:
            with fetching(backbone):
                self.backbone = AutoModel.from_pretrained(_pinned_copy(backbone), use_safetensors=True)
        add_lora(self.backbone, r".*\.(query|key|value|[qkv]_proj)", rank, 2 * rank)
        self.normalise, self.patch = Normalise(), self.backbone.config.patch_size
        inputs = self.backbone.config.hidden_size
        self.head = nn.Sequential(conv_unit(inputs, width), conv_unit(width, width), nn.Conv2d(width, 1, 1))

    def fold(self) -> None:
        merge_lora(self.backbone)

    def forward(self, pixels: Tensor) -> Tensor:
        choose_attention(self.backbone, pixels)
        rows, columns = (side // self.patch for side in pixels.shape[1:3])
        tokens = self.backbone(self.normalise(pixels)).last_hidden_state[:, -rows * columns :]  # less class tokens
        maps = tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)
        return enlarge(self.head(maps).float(), pixels.shape[1:3])[:, 0]


@dataclass(kw_only=True)
class ReducedViews(CropViews):
    """Crops at the scale at which a large picture will be judged."""

    megapixels: float

    @property
    def excerpt_side(self) -> None:
        return None

    def __call__(self, example: Example, rng: np.random.Generator, twin: Example | None = None) -> list[View]:
        assert example.mask is not None
        page = reduced(example.page, 1e6 * self.megapixels)
        return super().__call__(replace(example, page=page, mask=resize_mask(example.mask, page.shape)), rng)


class VitLora(Localiser):
    side_multiple = 1  # until the backbone is known
    subject = "photos"
    backbones = ("backbone",)
    test_options: ClassVar[dict[str, Any]] = {
        "backbone": {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 14},
        "rank": 4,
        "head_width": 32,
        "crop": 112,
    }
    network: VitNetwork

    def __init__(
        self,
        backbone: str | dict[str, int] = "facebook/dinov2-small",
        rank: int = 32,
        head_width: int = 128,
        edge_weight: float = 20.0,
        megapixels: float | None = None,
        crop: int = 224,
        window: int = 448,
        learning_rate: float = 3e-4,
        weight_decay: float = 0.05,
        **options: Any,
    ) -> None:
        """
        Args:
            backbone: A DINOv2 or DINOv3 on the Hub, or the settings of a random DINOv2.
            rank: Of the adapters on query, key and value. Alpha is twice the rank.
            head_width: Channels of the head.
            edge_weight: Of the loss on a band along the mask's boundary.
            megapixels: A larger picture is reduced to this, so that its objects are of the usual size.
        """
        super().__init__(crop=crop, window=window, learning_rate=learning_rate, weight_decay=weight_decay, **options)
        self.from_hub, self.edge_weight = isinstance(backbone, str), edge_weight
        if megapixels is not None and not megapixels > 0:
            raise UserError("megapixels must be above 0")
        self.megapixels = megapixels
        self.network = VitNetwork(backbone, rank, head_width)
        self.side_multiple = self.smallest_side = self.network.patch
        self.check_sides(crop, window)

    def borrowed(self) -> set[str]:
        return backbone_keys(self, "network.backbone.") if self.from_hub else set()

    def views(self, augment: bool) -> Views:
        if self.megapixels:
            return ReducedViews(size=self.crop, augment=augment, megapixels=self.megapixels)
        return CropViews(size=self.crop, augment=augment)  # a step costs far more than reading another page

    def stitched(self, pages: Sequence[Page]) -> list[tuple[np.ndarray, float | None]]:
        if self.megapixels is None:
            return super().stitched(pages)
        found = super().stitched([reduced(page, 1e6 * self.megapixels) for page in pages])
        return [
            (resized(heatmap, page.shape).clip(0, 1), score)
            for page, (heatmap, score) in zip(pages, found, strict=True)
        ]

    def losses(self, batch: Batch) -> Step:
        logits, mask = self.network(batch["pixels"]), batch["mask"][:, None].float()
        band = (grow(mask, _EDGE_BAND) * grow(1 - mask, _EDGE_BAND))[:, 0]
        edge = self.edge_weight * binary_cross_entropy(logits, batch["mask"], weight=band)
        return {"bce": binary_cross_entropy(logits, batch["mask"]), "edge": edge}, logits
