"""Swin Transformer V2's stages, on timm's blocks with a fused attention."""

import math

import torch
import torch.nn.functional as F
from timm.models.swin_transformer_v2 import PatchMerging, SwinTransformerV2Block, WindowAttention
from torch import Tensor, nn

from ..layers import Float32Linear
from ..papers.blocks import perceptron

_HEAD_WIDTH = 32


class _Attention(WindowAttention):
    def __init__(self, width: int, window: int) -> None:
        super().__init__(width, (window, window), max(width // _HEAD_WIDTH, 1))
        self.cpb_mlp = nn.Sequential(Float32Linear(2, 512), nn.ReLU(), Float32Linear(512, self.num_heads, bias=False))
        # Saved, because a checkpoint's coordinates depend on the window that it was pretrained with.
        self.register_buffer("relative_coords_table", self.relative_coords_table)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        projected = self.qkv(tokens)
        projected += torch.cat([self.q_bias, self.k_bias, self.v_bias]).to(projected.dtype)
        query, key, value = projected.unflatten(2, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4)
        with torch.autocast(tokens.device.type, enabled=False):
            by_offset = 16 * self.cpb_mlp(self.relative_coords_table.reshape(-1, 2)).T.sigmoid()
        # A softmax ignores the shift, and bfloat16 is finest near zero, where the weights that matter then lie.
        by_offset = (by_offset - by_offset.amax(1, keepdim=True)).to(value.dtype).contiguous()
        bias = by_offset.index_select(1, self.relative_position_index.flatten()).unflatten(1, (1, -1, tokens.shape[1]))
        bias = bias.transpose(0, 1)
        if mask is not None:
            bias = (bias + mask[:, None].to(bias.dtype)).repeat(len(tokens) // len(mask), 1, 1, 1)
        query = F.normalize(query, dim=3) * self.logit_scale.clamp(max=math.log(100)).exp()
        read = F.scaled_dot_product_attention(query, F.normalize(key, dim=3), value, bias, scale=1)
        return self.proj(read.transpose(1, 2).flatten(2))


class SwinStage(nn.Module):
    """On (N, H, W, C). Shifted windows are masked as in an image of `span` windows a side, and 1 means no shift.

    DTD keeps the stages as they were built for images of half its size, so that its masks repeat.
    """

    def __init__(self, width: int, depth: int, window: int, span: int, merges: bool) -> None:
        super().__init__()
        blocks = [SwinTransformerV2Block(width, span * window, 1, window, n % 2 * window // 2) for n in range(depth)]
        for block in blocks:
            block.attn, block.mlp = _Attention(width, window), perceptron(width)
        self.blocks, self.downsample = nn.Sequential(*blocks), PatchMerging(width) if merges else nn.Identity()

    def forward(self, tokens: Tensor) -> Tensor:
        return self.downsample(self.blocks(tokens))
