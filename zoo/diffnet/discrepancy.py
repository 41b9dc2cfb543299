"""The discrepancy block: features replaced by the magnitudes of zero-sum filter responses."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import conv_unit
from .depthwise import depthwise

FAMILIES = ("anchored", "free")
_NEIGHBOURS = 48


def filter_magnitudes(maps: Tensor, kernels: Tensor) -> list[Tensor]:
    """|maps * kernel| for each of (F, C, 1, 7, 7) depthwise kernels, with reflected borders."""
    with torch.autocast(maps.device.type, enabled=False):  # which would pad in float32
        padded = F.pad(maps, (3, 3, 3, 3), "reflect")
    return [depthwise(padded, kernel, None, 0).abs() for kernel in kernels]


class Discrepancy(nn.Module):
    def __init__(self, inputs: int, width: int, families: Sequence[str], zero_sum: bool, skip: float) -> None:
        super().__init__()
        self.families, self.skip = tuple(families), skip
        self.project = conv_unit(inputs, width, 1)
        self.neighbours = nn.Parameter(torch.empty(width, _NEIGHBOURS, len(families)).uniform_(-0.1, 0.1))
        self.centres = None if zero_sum else nn.Parameter(torch.empty(len(families), width, 1).uniform_(-0.1, 0.1))
        self.contract = nn.Parameter(torch.empty(width, len(families)).uniform_(-0.5, 0.5))
        self.bias_before, self.bias_after = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(width))
        self.refine = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(3))
        self.norm = nn.BatchNorm2d(width)
        for layer in self.refine:
            assert isinstance(layer, nn.Conv2d) and layer.bias is not None
            nn.init.dirac_(layer.weight)
            nn.init.zeros_(layer.bias)

    def kernels(self) -> Tensor:
        """(F, C, 1, 7, 7). The centre is derived, so no update can break the zero sum."""
        stored = zip(self.families, self.neighbours.unbind(2), strict=True)
        around = torch.stack([values.abs() if family == "anchored" else values for family, values in stored])
        centres = -around.sum(2, keepdim=True) if self.centres is None else self.centres
        before, after = around.chunk(2, 2)
        return torch.cat([before, centres, after], 2).unflatten(2, (1, 7, 7))

    def forward(self, level: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The block's output, and the filter magnitudes that it was made from."""
        features = self.project(level)
        magnitudes = filter_magnitudes(features, self.kernels())
        maps = torch.add(self.bias_before.to(features.dtype)[:, None, None], features, alpha=self.skip)
        for magnitude, weight in zip(magnitudes, self.contract.T.contiguous().to(features.dtype), strict=True):
            maps = torch.addcmul(maps, magnitude, weight[:, None, None])
        for layer in self.refine:
            maps = layer(F.silu(maps))
        norm = self.norm
        bias = norm.bias + self.bias_after
        maps = F.batch_norm(F.silu(maps), norm.running_mean, norm.running_var, norm.weight, bias, self.training)
        return maps, magnitudes
