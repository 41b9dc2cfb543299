"""A CLIP ViT with LoRA that tells synthetic windows, or synthetic patches, from real ones."""

from typing import Any

import torch
from torch import Tensor, nn

from ...datamodules.common.hub import PINNED_COMMITS, fetching
from ..layers import Float32Linear, Normalise, Tunable, conv_unit, enlarge, prefers_fused_attention
from ..training.adapters import add_lora, merge_lora

CLIP_FILE = "open_clip_model.safetensors"
_WIDTH = 96


def clip_source(repository: str) -> dict[str, str]:
    """Where timm finds the weights."""
    return {"hf_hub_id": f"{repository}@{PINNED_COMMITS.get(repository, 'main')}", "hf_hub_filename": CLIP_FILE}


class WindowClassifier(Tunable):
    def __init__(self, architecture: str, repository: str | None, side: int, rank: int, depth: int | None) -> None:
        import timm

        super().__init__()
        source = clip_source(repository) if repository else None
        with fetching(repository or architecture):
            self.clip = timm.create_model(
                architecture, bool(repository), pretrained_cfg_overlay=source, num_classes=0, img_size=side
            )
        self.clip.blocks = self.clip.blocks[:depth]
        self.normalise = Normalise(self.clip.pretrained_cfg["mean"], self.clip.pretrained_cfg["std"])
        add_lora(self.clip, r".*\.attn\.(qkv|proj)", rank, 2 * rank)
        self.head = Float32Linear(self.clip.num_features, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, -2.0)  # fused by maximum, so an undecided branch must stay low

    def fold(self) -> None:
        merge_lora(self.clip)

    def tokens(self, pixels: Tensor) -> Tensor:
        for block in self.clip.blocks:
            block.attn.fused_attn = prefers_fused_attention(pixels)
        return self.clip.forward_features(self.normalise(pixels))

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, side, side, 3) uint8 to (N,) logits."""
        features = self.clip.forward_head(self.tokens(pixels))
        with torch.autocast(pixels.device.type, enabled=False):
            return self.head(features.float())[:, 0]


class PatchClassifier(WindowClassifier):
    """Gives a map of each window, so that windows need not overlap."""

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        layers = conv_unit(self.clip.num_features, _WIDTH, 1), conv_unit(_WIDTH, _WIDTH), nn.Conv2d(_WIDTH, 1, 1)
        self.head = nn.Sequential(*layers)  # type: ignore[assignment]

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, side, side, 3) uint8 to (N, side, side) logits."""
        patches = self.tokens(pixels)[:, self.clip.num_prefix_tokens :].unflatten(1, self.clip.patch_embed.grid_size)
        return enlarge(self.head(patches.permute(0, 3, 1, 2)).float(), pixels.shape[1:3])[:, 0]
