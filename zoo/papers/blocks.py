"""Layers that several of the papers' networks have."""

import itertools
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import Tunable, conv_unit, enlarge

DCT_LEVELS = 20


def _norms_after_convolutions(parent: nn.Module) -> Iterator[tuple[str, str]]:
    names = [name for name, _ in parent.named_children()]
    for first, second in itertools.pairwise(names):
        in_order = isinstance(parent, nn.Sequential) or (first, second) == (f"conv{first[-1]}", f"bn{first[-1]}")
        if in_order and type(getattr(parent, first)) is nn.Conv2d and type(getattr(parent, second)) is nn.BatchNorm2d:
            yield first, second


class PaperNetwork(Tunable):
    """Takes uint8 pixels as (N, H, W, 3)."""

    def fold(self) -> None:
        """Also inside timm's residual blocks, and in place: a further copy would be half a gigabyte."""
        for parent in list(self.modules()):
            for first, second in _norms_after_convolutions(parent):
                convolution, norm = getattr(parent, first), getattr(parent, second)
                scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
                shift = -norm.running_mean if convolution.bias is None else convolution.bias - norm.running_mean
                convolution.weight.mul_(scale[:, None, None, None])
                convolution.bias = nn.Parameter(norm.bias + scale * shift, requires_grad=False)
                setattr(parent, second, nn.Identity())


class Float32Conv(nn.Module):
    """A first 3x3 convolution that keeps its precision, for inputs whose faintest differences are the evidence."""

    def __init__(self, outputs: int, stride: int = 1, bias: bool = True) -> None:
        super().__init__()
        usual = nn.Conv2d(3, outputs, 3, bias=bias)
        self.weight, self.bias, self.stride = usual.weight, usual.bias, stride

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            return F.conv2d(maps, self.weight, self.bias, self.stride, 1)


class LevelSum(nn.ModuleList):
    """Equals a 1x1 convolution over the levels enlarged to the first and concatenated, for a fraction of the work."""

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__(nn.Conv2d(width, outputs, 1, bias=not level) for level, width in enumerate(widths))

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        total, *others = (project(level) for project, level in zip(self, levels, strict=True))
        for other in others:
            total += enlarge(other, total.shape[2:])
        return total


class DctVolume(nn.Sequential):
    """CAT-Net's start, which DTD took over: one-hot magnitudes, each compared with its like in the next blocks."""

    def __init__(self, width: int, outputs: int) -> None:
        neighbours = nn.Conv2d(DCT_LEVELS + 1, width, 3, padding=8, dilation=8)
        super().__init__(neighbours, nn.BatchNorm2d(width), nn.ReLU(inplace=True), *conv_unit(width, outputs, 1))

    def forward(self, coefficients: Tensor) -> Tensor:
        """(N, H/8, W/8, 64) magnitudes to (N, C, H, W), with each frequency at its place in its block."""
        plane = coefficients.unflatten(3, (8, 8)).transpose(2, 3).flatten(3).flatten(1, 2)
        one_hot = torch.eye(DCT_LEVELS + 1, device=plane.device, dtype=working_dtype(plane))
        return super().forward(F.embedding(plane.int().clamp(max=DCT_LEVELS), one_hot).permute(0, 3, 1, 2))


def working_dtype(beside: Tensor) -> torch.dtype:
    kind = beside.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32


def perceptron(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))


def stretch(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear resizing that keeps the corners in place."""
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=True)
