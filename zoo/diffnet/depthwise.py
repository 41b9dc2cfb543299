"""Depthwise convolution with a faster weight gradient on CPUs."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class _Depthwise(torch.autograd.Function):
    """oneDNN has no direct kernel for the weight gradient of a wide depthwise filter. That gradient is
    itself a depthwise convolution, with images as channels and the output's gradient as the kernel."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, bias: Tensor | None, padding: int) -> Tensor:
        context.save_for_backward(maps, weight)
        context.padding = padding
        return F.conv2d(maps, weight, bias, padding=padding, groups=len(weight))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        maps, weight = context.saved_tensors
        count, channels, height, width = maps.shape
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        reach = weight.shape[-1] - 1 - context.padding
        to_maps = F.conv2d(gradient, weight.flip(2, 3), padding=reach, groups=channels)
        stacked = maps.permute(2, 3, 0, 1).reshape(1, height, width, -1).permute(0, 3, 1, 2)
        kernels = gradient.reshape(count * channels, 1, *gradient.shape[2:])
        per_image = F.conv2d(stacked, kernels, padding=context.padding, groups=count * channels)
        to_weight = per_image.reshape(count, *weight.shape).sum(0)
        return to_maps, to_weight, gradient.sum((0, 2, 3)) if context.needs_input_grad[2] else None, None


def depthwise(maps: Tensor, weight: Tensor, bias: Tensor | None, padding: int) -> Tensor:
    if maps.is_cpu and weight.requires_grad and torch.is_grad_enabled():
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
        return _Depthwise.apply(maps.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype), padding)
    return F.conv2d(maps, weight, bias, padding=padding, groups=len(weight))
