"""The multi-view iterative decoder: a U-Net++ whose columns each pass through a top-down pyramid."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import conv_unit
from ..papers.blocks import stretch


class _TopDown(nn.ModuleList):
    def __init__(self, widths: Sequence[int], smooth: bool) -> None:
        super().__init__(
            nn.ModuleList([conv_unit(fine, fine, 1), conv_unit(coarse, fine, 1), conv_unit(fine, fine)])
            for fine, coarse in itertools.pairwise(widths)
        )
        self.smooth = smooth

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        fused = levels[-1:]
        for level, units in zip(levels[-2::-1], reversed(list(self)), strict=True):
            own, above, mix = units.children()
            size, coarse = level.shape[2:], above(fused[0])
            fused.insert(0, mix(own(level) + (stretch(coarse, size) if self.smooth else F.interpolate(coarse, size))))
        return fused


class _Node(nn.Sequential):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(conv_unit(inputs, width), conv_unit(width, width))

    def forward(self, maps: list[Tensor]) -> Tensor:
        """The first is doubled in size to meet the others."""
        doubled = F.interpolate(maps[0], scale_factor=2.0)
        return super().forward(torch.cat([doubled, *maps[1:]], 1) if maps[1:] else doubled)


class Decoder(nn.Module):
    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.pyramids = nn.ModuleList(_TopDown(widths[: 4 - column], smooth=column > 0) for column in range(3))
        self.columns = nn.ModuleList(
            nn.ModuleList(_Node(widths[n + 1] + (column + 1) * widths[n], widths[n]) for n in range(3 - column))
            for column in range(3)
        )
        self.last = _Node(widths[0], outputs)

    def forward(self, levels: list[Tensor]) -> Tensor:
        """From strides 4 to 32, to stride 2."""
        earlier: list[list[Tensor]] = []
        for pyramid, nodes in zip(self.pyramids, self.columns, strict=True):
            earlier.insert(0, pyramid(levels))
            levels = [
                node([earlier[0][n + 1], *(one[n] for one in earlier)]) for n, node in enumerate(nodes.children())
            ]
        return self.last(levels)
