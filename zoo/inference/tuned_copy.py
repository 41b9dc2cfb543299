"""A copy of a network that is good for inference alone, and faster at it."""

import copy
import itertools

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..layers import Float32Linear, Tunable
from .packed import pack_layers


def fold_pair(parent: nn.Module, convolution: str, norm: str) -> None:
    fused = fuse_conv_bn_eval(getattr(parent, convolution), getattr(parent, norm))
    setattr(parent, convolution, fused)
    setattr(parent, norm, nn.Identity())


def tuned_copy(network: nn.Module, dtype: torch.dtype, pack: bool = False) -> nn.Module:
    """An inference-only copy with BatchNorms folded and weights already in `dtype`."""
    tuned = copy.deepcopy(network).eval().requires_grad_(False)
    for module in list(tuned.modules()):
        if isinstance(module, nn.Sequential):
            for (first, one), (second, other) in itertools.pairwise(list(module.named_children())):
                if type(one) is nn.Conv2d and type(other) is nn.BatchNorm2d:
                    fold_pair(module, first, second)
        if isinstance(module, Tunable):
            module.fold()
    for module in tuned.modules():
        if isinstance(module, nn.Conv2d | nn.Linear) and not isinstance(module, Float32Linear):
            module.to(dtype)
    tuned.to(memory_format=torch.channels_last)
    if pack:
        pack_layers(tuned)
    return tuned
