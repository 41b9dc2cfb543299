"""Two HRNets, one on pixels and one on DCT coefficients, joined level by level."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

from ..layers import Normalise, conv_unit, enlarge
from ..papers.blocks import DctVolume, Float32Conv, LevelSum, PaperNetwork


def _blocks(kind: type, inputs: int, width: int, count: int) -> nn.Sequential:
    outputs = width * getattr(kind, "expansion", 1)
    shortcut = conv_unit(inputs, outputs, 1)[:2] if inputs != outputs else None
    return nn.Sequential(kind(inputs, width, downsample=shortcut), *(kind(outputs, width) for _ in range(count - 1)))


def _route(widths: Sequence[int], source: int, target: int) -> nn.Module:
    if source >= target:
        return nn.Identity() if source == target else conv_unit(widths[source], widths[target], 1)[:2]
    halvings = [conv_unit(widths[source], widths[source], stride=2) for _ in range(target - source - 1)]
    return nn.Sequential(*halvings, conv_unit(widths[source], widths[target], stride=2)[:2])


class _Exchange(nn.Module):
    """Blocks on each level, and then every level takes in all the others. timm's enlarges by repetition instead."""

    def __init__(self, widths: Sequence[int], depth: int) -> None:
        super().__init__()
        levels = range(len(widths))
        self.branches = nn.ModuleList(_blocks(BasicBlock, width, width, depth) for width in widths)
        self.fuse_layers = nn.ModuleList(nn.ModuleList(_route(widths, s, target) for s in levels) for target in levels)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        levels, fused = [branch(level) for branch, level in zip(self.branches, levels, strict=True)], []
        for target, total in enumerate(levels):
            for source, route in enumerate(self.fuse_layers[target].children()):
                if source != target:
                    arrived = route(levels[source])
                    total = total + (enlarge(arrived, total.shape[2:]) if source > target else arrived)
            fused.append(total.relu_())
        return fused


class _Stage(nn.Module):
    """Brings the levels to its widths, adds a coarser one if it has one more, and runs its exchanges."""

    def __init__(self, inputs: Sequence[int], widths: Sequence[int], count: int, depth: int) -> None:
        super().__init__()
        self.enter = nn.ModuleList(
            [nn.Identity() if old == new else conv_unit(old, new) for old, new in zip(inputs, widths, strict=False)]
            + [nn.Sequential(conv_unit(inputs[-1], new, stride=2)) for new in widths[len(inputs) :]]
        )
        self.exchanges = nn.Sequential(*(_Exchange(widths, depth) for _ in range(count)))

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return self.exchanges([enter(level) for enter, level in zip(self.enter, [*levels, levels[-1]], strict=False)])


class CatNetwork(PaperNetwork):
    def __init__(self, width: int, stem_width: int, depth: int, exchanges: Sequence[int], normalise: Normalise) -> None:
        super().__init__()
        widths = [width << level for level in range(4)]
        joined = [widths[0], *(2 * one for one in widths[1:])]
        self.normalise, self.final_widths = normalise, [one // 2 for one in widths]
        self.stem = nn.Sequential(
            Float32Conv(stem_width, 2, bias=False),
            nn.BatchNorm2d(stem_width),
            nn.ReLU(inplace=True),
            *conv_unit(stem_width, stem_width, stride=2),
            _blocks(Bottleneck, stem_width, stem_width, depth),
        )
        self.volume, self.frequencies = DctVolume(stem_width, 4), _blocks(BasicBlock, 2 * 4 * 64, widths[1], depth)
        plan = [([4 * stem_width], widths[:2]), (widths[:2], widths[:3]), (widths[:3], widths)]
        plan += [(widths[1:2], widths[1:3]), (widths[1:3], widths[1:]), (joined, self.final_widths)]
        stages = [_Stage(*sizes, count, depth) for sizes, count in zip(plan, exchanges, strict=True)]
        self.image, self.dct, self.joint = nn.Sequential(*stages[:3]), nn.Sequential(*stages[3:5]), stages[5]
        total = sum(self.final_widths)
        self.head = nn.Sequential(
            LevelSum(self.final_widths, total), nn.BatchNorm2d(total), nn.ReLU(inplace=True), nn.Conv2d(total, 1, 1)
        )

    def coarse_logits(self, pixels: Tensor, table: Tensor, coefficients: Tensor) -> Tensor:
        """(N, 1, H/4, W/4), for pixels padded with mid-grey to whole blocks."""
        image = F.pad(self.normalise(pixels), (0, -pixels.shape[2] % 8, 0, -pixels.shape[1] % 8))
        finest, *coarser = self.image([self.stem(image)])
        blocks = F.pixel_unshuffle(self.volume(coefficients), 8)
        steps = table.flatten(1).repeat(1, 4)[..., None, None].to(blocks.dtype)
        traces = self.dct([self.frequencies(torch.cat([blocks, blocks * steps], 1))])
        joined = [finest, *(torch.cat(pair, 1) for pair in zip(coarser, traces, strict=True))]
        return self.head(self.joint(joined)).float()

    def forward(self, pixels: Tensor, table: Tensor, coefficients: Tensor) -> Tensor:
        logits = self.coarse_logits(pixels, table, coefficients)
        return enlarge(logits, [4 * side for side in logits.shape[2:]])[:, 0, : pixels.shape[1], : pixels.shape[2]]
