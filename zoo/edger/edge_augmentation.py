"""Five ways of degrading a predicted edge map, so that the segmenter does not lean on a perfect one.

Each takes and returns (N, 1, H, W) in [0, 1].
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..layers import enlarge


def _uniform(edges: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(edges), 1, 1, 1, device=edges.device).uniform_(low, high)


def _smooth_noise(edges: Tensor, cell: int) -> Tensor:
    rows, columns = (max(side // cell, 2) for side in edges.shape[2:])
    return enlarge(torch.randn(len(edges), 1, rows, columns, device=edges.device), edges.shape[2:])


def mix_background(edges: Tensor) -> Tensor:
    background = enlarge(F.avg_pool2d(edges, 8), edges.shape[2:])
    return torch.lerp(edges, background, _uniform(edges, 0.1, 0.5))


def soften(edges: Tensor) -> Tensor:
    return (edges.logit(1e-4) / _uniform(edges, 1.1, 2)).sigmoid()


def blur(edges: Tensor) -> Tensor:
    taps = (-0.5 * (torch.arange(-3, 4, device=edges.device) / _uniform(edges, 0.6, 1.8)) ** 2).softmax(3)
    maps = F.pad(edges.transpose(0, 1), (3, 3, 3, 3), "replicate")
    return F.conv2d(F.conv2d(maps, taps, groups=len(edges)), taps.mT, groups=len(edges)).transpose(0, 1)


def break_segments(edges: Tensor) -> Tensor:
    return edges * (_smooth_noise(edges, 8) < _uniform(edges, 0.4, 1))


def add_band_noise(edges: Tensor) -> Tensor:
    fine = _smooth_noise(edges, 2)
    band = fine - enlarge(F.avg_pool2d(fine, 8), edges.shape[2:])
    return (edges + _uniform(edges, 0.02, 0.1) * band).clamp(0, 1)


AUGMENTATIONS = (mix_background, soften, blur, break_segments, add_band_noise)


def augment_edges(edges: Tensor, chance: float) -> Tensor:
    with torch.autocast(edges.device.type, enabled=False):
        for degrade in AUGMENTATIONS:
            edges = torch.where(_uniform(edges, 0, 1) < chance, degrade(edges), edges)
    return edges
