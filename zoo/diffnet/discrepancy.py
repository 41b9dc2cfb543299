"""The discrepancy block: features replaced by the magnitudes of zero-sum filter responses."""

import importlib
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..inference.compiling import can_compile
from ..layers import Tunable, conv_unit
from .depthwise import depthwise

FAMILIES = ("anchored", "free")
_NEIGHBOURS = 48


def _reflected(maps: Tensor) -> Tensor:
    with torch.autocast(maps.device.type, enabled=False):  # which would pad in float32
        return F.pad(maps, (3, 3, 3, 3), "reflect")


def mixed_magnitudes(maps: Tensor, kernels: Tensor, contract: Tensor, keep: bool) -> tuple[Tensor, Tensor | None]:
    """The magnitudes of the responses to (F, C, 1, 7, 7) kernels, mixed by (F, C) weights.

    With `keep`, also their plain sum over filters and channels, (N, H, W).
    """
    padded = _reflected(maps)
    magnitudes = [depthwise(padded, kernel, None, 0).abs() for kernel in kernels]
    weights = contract.contiguous().to(maps.dtype)[..., None, None]
    mixed = magnitudes[0] * weights[0]
    for magnitude, weight in zip(magnitudes[1:], weights[1:], strict=True):
        mixed = torch.addcmul(mixed, magnitude, weight)
    sums = [magnitude.permute(0, 2, 3, 1).sum(3).float() for magnitude in magnitudes if keep]
    return mixed, torch.stack(sums).sum(0) if keep else None


def fused_magnitudes(maps: Tensor, kernels: Tensor, contract: Tensor, keep: bool) -> tuple[Tensor, Tensor | None]:
    """The same for two families, through the Triton operation."""
    padded, taps = _reflected(maps).permute(0, 2, 3, 1), kernels.flatten(2).mT
    mixed, activity, _ = torch.ops.forgeryzoo.zero_sum_magnitudes(padded, taps, contract, keep)
    return mixed.permute(0, 3, 1, 2), activity if keep else None


class Discrepancy(Tunable):
    def __init__(self, inputs: int, width: int, families: Sequence[str], zero_sum: bool, skip: float) -> None:
        super().__init__()
        self.families, self.skip = tuple(families), skip
        self.magnitudes, self.reports_activity = mixed_magnitudes, True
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

    def fold(self) -> None:
        self.reports_activity = False

    def prepare_to_compile(self) -> None:
        if can_compile(self.contract.device) and len(self.families) == 2:
            importlib.import_module(".fused", __package__)  # registers the operation
            self.magnitudes = fused_magnitudes

    def forward(self, level: Tensor) -> tuple[Tensor, Tensor | None]:
        """The block's output, and the sum of its filter magnitudes at each cell."""
        features = self.project(level)
        magnitudes = self.magnitudes if features.is_cuda else mixed_magnitudes
        maps, activity = magnitudes(features, self.kernels(), self.contract.T, self.reports_activity)
        maps = torch.add(maps, features, alpha=self.skip).add_(self.bias_before.to(maps.dtype)[:, None, None])
        for layer in self.refine:
            maps = layer(F.silu(maps))
        norm = self.norm
        bias = norm.bias + self.bias_after
        maps = F.batch_norm(F.silu(maps), norm.running_mean, norm.running_var, norm.weight, bias, self.training)
        return maps, activity
