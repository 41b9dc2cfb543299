"""ConvNeXt-V2 blocks and trunk, with response normalisation folded into the layer after it."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import Tunable, UnadaptedLinear
from .depthwise import depthwise


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over the channels of (N, C, H, W)."""

    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-6)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Block(Tunable):
    def __init__(self, width: int, drop: float = 0.0) -> None:
        super().__init__()
        self.drop = drop
        self.dwconv = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.expand = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU())
        self.gamma, self.beta = nn.Parameter(torch.zeros(4 * width)), nn.Parameter(torch.zeros(4 * width))
        self.reduce = UnadaptedLinear(4 * width, width)
        self.folded = False

    def fold(self) -> None:
        self.reduce.bias.copy_(self.reduce(self.beta))
        self.folded = True

    def _normalise_and_reduce(self, hidden: Tensor) -> Tensor:
        """Response normalisation is a scale per image and channel, and a shift that joins the next bias."""
        response = (hidden * hidden).sum(1, keepdim=True).float().clamp(min=1e-20).sqrt()
        scale = (1 + self.gamma * response / (response.mean(2, keepdim=True) + 1e-6)).to(hidden.dtype)
        if self.folded:
            return self.reduce(hidden.mul_(scale))
        weight, bias = self.reduce.weight, self.reduce(self.beta)
        if hidden.shape[1] > len(weight):  # the weights are then the smaller thing to scale
            return torch.baddbmm(bias, hidden, (weight.to(hidden.dtype) * scale).mT)
        return F.linear(hidden * scale, weight, bias)

    def forward(self, maps: Tensor) -> Tensor:
        mixed = depthwise(maps, self.dwconv.weight, self.dwconv.bias, 3).permute(0, 2, 3, 1)
        update = self._normalise_and_reduce(self.expand(self.norm(mixed.flatten(1, 2))))
        if self.training and self.drop:
            update = update * F.dropout(update.new_ones(len(update), 1, 1), self.drop)
        return maps + update.view(mixed.shape).permute(0, 3, 1, 2)


def blocks(width: int, drops: Sequence[float]) -> nn.Sequential:
    return nn.Sequential(*(Block(width, drop) for drop in drops))


def rising(top: float, count: int) -> list[float]:
    """Stochastic depth rates from zero up to `top`."""
    return torch.linspace(0, top, count).tolist()


class Trunk(nn.Module):
    """Its stages are run one by one, because the DCT branch joins in between."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int], drop: float) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(3, widths[0], 4, 4), ChannelNorm(widths[0]))
        halvings = (nn.Sequential(ChannelNorm(a), nn.Conv2d(a, b, 2, 2)) for a, b in itertools.pairwise(widths))
        self.downsample_layers = nn.ModuleList([stem, *halvings])
        drops = iter(rising(drop, sum(depths)))
        self.stages = nn.ModuleList(
            blocks(width, [next(drops) for _ in range(depth)]) for width, depth in zip(widths, depths, strict=True)
        )

    def forward(self, maps: Tensor, stage: int, added: Tensor | None = None) -> Tensor:
        maps = self.downsample_layers[stage](maps)
        return self.stages[stage](maps if added is None else maps + added)
