"""A ViTDet encoder, its simple feature pyramid, and a linear head."""

import itertools

import torch
import torch.nn.functional as F
from timm.layers import DropPath, LayerNorm2d
from timm.models.vision_transformer_sam import window_partition, window_unpartition
from torch import Tensor, nn

from ..layers import Normalise, enlarge
from ..papers.blocks import LevelSum, PaperNetwork, perceptron

PATCH = 16
_WINDOW = _PRETRAINED_GRID = 14
_HEAD_WIDTH = 64
_BIASES_AT_ONCE = 2**21  # on a CPU, so that they stay in its cache


def _by_offset(table: Tensor, side: int) -> Tensor:
    """(side, side, D): the table's entry for each pair of rows, or of columns."""
    if len(table) != 2 * side - 1:
        table = F.interpolate(table.T[None], 2 * side - 1, mode="linear")[0].T
    places = torch.arange(side, device=table.device)
    return table[places[:, None] - places + side - 1]


class _Attention(nn.Module):
    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.heads = max(width // _HEAD_WIDTH, 1)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.rel_pos_h, self.rel_pos_w = (nn.Parameter(torch.zeros(2 * side - 1, width // self.heads)) for _ in "hw")

    def forward(self, tokens: Tensor) -> Tensor:
        count, height, width, _ = tokens.shape
        query, key, value = self.qkv(tokens).view(count, height * width, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        grid = query.unflatten(2, (height, width))
        rows = torch.einsum("nahwd,hkd->nahwk", grid, _by_offset(self.rel_pos_h, height)).flatten(2, 3).contiguous()
        columns = torch.einsum("nahwd,wkd->nahwk", grid, _by_offset(self.rel_pos_w, width)).flatten(2, 3).contiguous()
        # All of a global layer's biases at once would take 800 MB.
        step = _BIASES_AT_ONCE // (height * width) if tokens.is_cpu else height * width
        read = torch.empty_like(query)
        for head, start in itertools.product(range(self.heads), range(0, height * width, step)):
            whole, part = (slice(None), slice(head, head + 1)), slice(start, start + step)
            bias = (rows[*whole, part, :, None] + columns[*whole, part, None, :]).flatten(3)
            read[*whole, part] = F.scaled_dot_product_attention(query[*whole, part], key[whole], value[whole], bias)
        return self.proj(read.transpose(1, 2).reshape(tokens.shape))


class _Block(nn.Module):
    def __init__(self, width: int, global_side: int | None, drop_path: float) -> None:
        super().__init__()
        self.windowed, self.drop_path = global_side is None, DropPath(drop_path)
        self.norm1, self.attn = nn.LayerNorm(width, 1e-6), _Attention(width, global_side or _WINDOW)
        self.norm2, self.mlp = nn.LayerNorm(width, 1e-6), perceptron(width)

    def forward(self, tokens: Tensor) -> Tensor:
        if self.windowed:
            windows, padded = window_partition(self.norm1(tokens), _WINDOW)
            read = window_unpartition(self.attn(windows), _WINDOW, tokens.shape[1:3], padded)
        else:
            read = self.attn(self.norm1(tokens))
        tokens = tokens + self.drop_path(read)
        return tokens + self.drop_path(self.mlp(self.norm2(tokens)))


class _Encoder(nn.Module):
    """Every third block is global, counting back from the last."""

    def __init__(self, width: int, depth: int, side: int) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, width, PATCH, PATCH)
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + _PRETRAINED_GRID**2, width))
        self.blocks = nn.Sequential(
            *(_Block(width, None if (depth - 1 - n) % 3 else side, 0.1 * n / depth) for n in range(depth))
        )

    def forward(self, image: Tensor) -> Tensor:
        maps = self.embed(image)
        places = self.pos_embed[:, 1:].mT.unflatten(2, (_PRETRAINED_GRID, _PRETRAINED_GRID))
        maps = maps + F.interpolate(places, maps.shape[2:], mode="bicubic")
        return self.blocks(maps.permute(0, 2, 3, 1).contiguous()).permute(0, 3, 1, 2)


def _level(inputs: int, width: int, *resampling: nn.Module) -> nn.Sequential:
    layers = nn.Conv2d(inputs, width, 1, bias=False), nn.Conv2d(width, width, 3, padding=1, bias=False)
    return nn.Sequential(*resampling, *(nn.Sequential(layer, LayerNorm2d(width, 1e-6)) for layer in layers))


def _doubling(width: int) -> nn.Module:
    return nn.ConvTranspose2d(width, width // 2, 2, 2)


class ImlVitNetwork(PaperNetwork):
    def __init__(self, width: int, depth: int, head_width: int, trained_side: int, batch_norm: bool) -> None:
        super().__init__()
        self.normalise, self.encoder = Normalise(), _Encoder(width, depth, trained_side // PATCH)
        quadrupling = _doubling(width), LayerNorm2d(width // 2, 1e-6), nn.GELU(), _doubling(width // 2)
        self.pyramid = nn.ModuleList(
            [
                _level(width // 4, head_width, *quadrupling),
                _level(width // 2, head_width, _doubling(width)),
                _level(width, head_width),
                _level(width, head_width, nn.MaxPool2d(2)),
            ]
        )
        norm = nn.BatchNorm2d(head_width) if batch_norm else LayerNorm2d(head_width, 1e-6)
        self.head = nn.Sequential(
            LevelSum([head_width] * 5, head_width), norm, nn.Dropout(), nn.Conv2d(head_width, 1, 1)
        )

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.encoder(self.normalise(pixels))
        levels = [level(maps) for level in self.pyramid]
        return enlarge(self.head([*levels, levels[-1][..., ::2, ::2]]).float(), pixels.shape[1:3])[:, 0]
