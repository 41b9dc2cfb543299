"""SegFormer with the edge prior injected into its decoder."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...datamodules.common.errors import choose
from ..layers import Normalise, choose_attention, conv_unit, enlarge, with_grain
from ..traces import PLANES, JpegTraces

ENCODERS: dict[str, dict[str, Any]] = {
    "tiny": {"hidden_sizes": [16, 16, 20, 32], "depths": [1, 1, 1, 1]},
    "b0": {"hidden_sizes": [32, 64, 160, 256], "depths": [2, 2, 2, 2]},
    "b2": {"hidden_sizes": [64, 128, 320, 512], "depths": [3, 4, 6, 3]},
}


class EdgeGuidedSegformer(nn.Module):
    def __init__(self, encoder: str, width: int, residuals: bool) -> None:
        from transformers import SegformerConfig, SegformerModel

        super().__init__()
        sizes = choose("encoder", encoder, ENCODERS)
        self.normalise, self.traces = Normalise(), JpegTraces() if residuals else None
        self.encoder = SegformerModel(SegformerConfig(num_channels=6 + PLANES if residuals else 3, **sizes))
        # SegFormer projects each level, concatenates and projects again, which equals this sum of projections.
        self.levels = nn.ModuleList(nn.Conv2d(size, width, 1, bias=False) for size in sizes["hidden_sizes"])
        self.prior = nn.Sequential(conv_unit(1, 16, stride=2), nn.Conv2d(16, width, 1, bias=False))
        self.head = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True), nn.Conv2d(width, 1, 1))
        nn.init.constant_(self.head[2].bias, -2.0)  # type: ignore[arg-type]

    def _inputs(self, pixels: Tensor, table: Tensor) -> Tensor:
        if self.traces is None:
            return self.normalise(pixels)
        traces = F.interpolate(4 * self.traces(pixels, table).permute(0, 3, 1, 2) - 2, scale_factor=8.0)
        return torch.cat([with_grain(self.normalise(pixels), pixels), traces], 1)

    def forward(self, pixels: Tensor, table: Tensor, edges: Tensor) -> Tensor:
        """(N, H, W, 3) uint8, (N, 8, 8) tables and an (N, 1, H/2, W/2) edge map to (N, H, W) logits."""
        fused = self.prior(edges).contiguous(memory_format=torch.channels_last)
        choose_attention(self.encoder, pixels)
        levels = self.encoder(self._inputs(pixels, table), output_hidden_states=True).hidden_states
        for project, level in zip(self.levels, levels, strict=True):
            fused = fused + enlarge(project(level.contiguous(memory_format=torch.channels_last)), fused.shape[2:])
        return enlarge(self.head(fused).float(), pixels.shape[1:3])[:, 0]
