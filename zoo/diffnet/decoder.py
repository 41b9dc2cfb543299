"""From the four discrepancy maps to mask logits and an image logit."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import Float32Linear, conv_unit, enlarge
from .convnext import blocks, rising

_TOP_SHARE = 0.05


def _doubled(maps: Tensor) -> Tensor:
    return enlarge(maps, (2 * maps.shape[2], 2 * maps.shape[3]))


class Pyramid(nn.Module):
    """A bottom-up pass, refinement at stride 32, and a top-down pass."""

    def __init__(self, width: int, depth: int, drop: float) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(width, width, 3, 2, 1, bias=False) for _ in range(3))
        self.fuse = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.SiLU(), nn.BatchNorm2d(width)) for _ in range(3)
        )
        self.refine = blocks(width, rising(drop, depth))
        self.lateral = nn.ModuleList(nn.Conv2d(width, width, 1) for _ in range(4))
        self.smooth = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(4))

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        gathered = levels[0]
        for down, fuse, level in zip(self.down, self.fuse, levels[1:], strict=True):
            gathered = fuse(down(gathered) + level)
        sums = [self.lateral[3](self.refine(gathered))]
        for index in (2, 1, 0):
            sums.insert(0, self.lateral[index](levels[index]) + F.interpolate(sums[0], scale_factor=2.0))
        return [smooth(level) for smooth, level in zip(self.smooth, sums, strict=True)]


class MaskHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(nn.ModuleList(conv_unit(width, width) for _ in range(n)) for n in (1, 1, 2, 3))
        self.classes = nn.Conv2d(width, 2, 1)
        with torch.no_grad():  # few pixels are forged
            self.classes.bias.copy_(torch.tensor([1.0, -1.0]))  # type: ignore[union-attr]

    def forward(self, pyramid: list[Tensor]) -> Tensor:
        """Two-class logits at stride 4."""
        tips = []
        for units, maps in zip(self.scales, pyramid, strict=True):
            for index, unit in enumerate(units):  # type: ignore[arg-type, var-annotated]
                maps = unit(_doubled(maps) if index else maps)
            tips.append(maps)
        # Projection and doubling are both linear, so the coarse maps are doubled with 2 channels, not all.
        fine, coarse = (self.classes(maps).float().contiguous() for maps in (tips[0], tips[1] + tips[2] + tips[3]))
        return fine + _doubled(coarse) - self.classes.bias[:, None, None]  # type: ignore[index]


def _top_mean(values: Tensor) -> Tensor:
    """The mean of the largest 5% of each row."""
    count = int(_TOP_SHARE * values.shape[1])
    if not values.is_cpu or torch.compiler.is_compiling():
        return values.topk(count, sorted=False).values.mean(1)
    # NumPy selects several times faster.
    floor = torch.from_numpy(np.partition(values.detach().numpy(), -count)[:, -count, None])
    return floor[:, 0] + F.relu(values - floor).sum(1) / count


class ImageHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(Float32Linear(6 * width + 3, width), nn.GELU(), nn.Identity(), Float32Linear(width, 2))

    def forward(self, pyramid: list[Tensor], margin: Tensor) -> Tensor:
        """Two-class logits, in float32 so that page scores do not tie."""
        pooled = [pool(maps, (2, 3)).float() for maps in pyramid[1:] for pool in (torch.mean, torch.amax)]
        values = margin.flatten(1).sigmoid()
        statistics = torch.stack([values.mean(1), values.amax(1), _top_mean(values)], 1)
        with torch.autocast(margin.device.type, enabled=False):
            return self.mlp(torch.cat([*pooled, statistics], 1))
