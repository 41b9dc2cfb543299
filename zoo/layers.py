"""Small pieces that several networks share."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_GRAIN_RANGE = 4  # grey levels; edges saturate, so that faint texture stands out


class Normalise(nn.Module):
    """(N, H, W, 3) in 0..255 to standardised (N, 3, H, W), laid out channels-last."""

    scale: Tensor
    shift: Tensor

    def __init__(self, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD) -> None:
        super().__init__()
        self.register_buffer("scale", 1 / (255 * torch.tensor(std)), persistent=False)
        self.register_buffer("shift", -torch.tensor(mean) / torch.tensor(std), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # Whole rows at once: arithmetic along an axis of three does not vectorise.
        width = pixels.shape[2]
        rows = torch.addcmul(self.shift.repeat(width), pixels.flatten(2).float(), self.scale.repeat(width))
        return rows.unflatten(2, (width, 3)).permute(0, 3, 1, 2)


def with_grain(maps: Tensor, pixels: Tensor) -> Tensor:
    """Adds three channels to a network's input: the pixels less their local mean, amplified into -1..1.

    A network that learns this filter for itself needs many times the steps.
    """
    planes = pixels.permute(0, 3, 1, 2).float()
    fine = planes - F.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)
    return torch.cat([maps, F.hardtanh(fine / _GRAIN_RANGE)], 1)


def conv_unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def enlarge(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear resizing of (N, C, H, W)."""
    if maps.shape[1] == 1:  # a lone channel must not pass for channels-last, whose kernel vectorises over channels
        maps = maps[:, 0].contiguous()[:, None]
    return F.interpolate(maps, tuple(size), mode="bilinear", align_corners=False)


def prefers_fused_attention(pixels: Tensor) -> bool:
    """In bfloat16 on a CPU, two plain matrix products beat PyTorch's fused kernel."""
    return not (pixels.is_cpu and torch.is_autocast_enabled("cpu"))


def choose_attention(model: Any, pixels: Tensor) -> None:
    """Set a transformers model to the attention that is faster here."""
    wanted = "sdpa" if prefers_fused_attention(pixels) else "eager"
    if model.config._attn_implementation != wanted:
        model.set_attn_implementation(wanted)


class Tunable(nn.Module):
    """A module that can run faster once it knows how it will be run."""

    def fold(self) -> None:
        """Simplify, in the copy that only ever does inference."""

    def prepare_to_compile(self) -> None:
        """Switch to operations that suit `torch.compile`. The module is already on its device."""


class Float32Linear(nn.Linear):
    """Keeps its precision at inference, so that page scores do not tie."""


class UnadaptedLinear(nn.Linear):
    """Its owner reads its weight, which would bypass an adapter."""
