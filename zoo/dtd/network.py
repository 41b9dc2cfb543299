"""ConvNeXt on pixels and a head on DCT coefficients, fused at stride 8 and passed on to Swin."""

from collections.abc import Sequence

import torch
from timm.layers import LayerNorm2d, SqueezeExcite
from torch import Tensor, nn

from ..layers import Normalise
from ..papers.blocks import DctVolume, PaperNetwork, perceptron, stretch
from .decoder import Decoder
from .swin import SwinStage

_STEPS = 64


def _with_coordinates(*maps: Tensor) -> Tensor:
    """Adds the row and the column in -1..1, and their distance from (0.5, 0.5)."""
    count, _, height, width = maps[0].shape
    rows, columns = torch.meshgrid(
        *(torch.linspace(-1, 1, side, device=maps[0].device) for side in (height, width)), indexing="ij"
    )
    places = torch.stack([rows, columns, ((rows - 0.5).square() + (columns - 0.5).square()).sqrt()], 2)
    parts = [*(one.permute(0, 2, 3, 1) for one in maps), places.to(maps[0].dtype).expand(count, -1, -1, -1)]
    return torch.cat(parts, 3).permute(0, 3, 1, 2)


class _ConvNeXtBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dwconv, self.norm = nn.Conv2d(width, width, 7, padding=3, groups=width), nn.LayerNorm(width, 1e-6)
        self.mlp, self.gamma = perceptron(width), nn.Parameter(torch.full((width,), 1e-6))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + (self.gamma * self.mlp(self.norm(self.dwconv(maps).permute(0, 2, 3, 1)))).permute(0, 3, 1, 2)


def _inverted_bottleneck(width: int) -> nn.Sequential:
    """EfficientNet's. The published network leaves out its shortcut."""
    inner = 6 * width
    return nn.Sequential(
        *(nn.Conv2d(width, inner, 1, bias=False), nn.BatchNorm2d(inner, 1e-3), nn.SiLU(inplace=True)),
        *(
            nn.Conv2d(inner, inner, 3, 1, 1, groups=inner, bias=False),
            nn.BatchNorm2d(inner, 1e-3),
            nn.SiLU(inplace=True),
        ),
        SqueezeExcite(inner, rd_channels=width // 4, act_layer=nn.SiLU),
        *(nn.Conv2d(inner, width, 1, bias=False), nn.BatchNorm2d(width, 1e-3)),
    )


class _Frequencies(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        planes = max(width // 16, 2)
        self.volume, self.steps = DctVolume(4 * planes, planes), nn.Embedding(_STEPS, planes)
        self.blocks = nn.Sequential(
            *(nn.Conv2d(2 * planes + 3, width, 8, 8, bias=False), nn.BatchNorm2d(width), nn.ReLU(inplace=True)),
            *(_inverted_bottleneck(width) for _ in range(depth)),
        )

    def forward(self, table: Tensor, coefficients: Tensor) -> Tensor:
        maps = self.volume(coefficients)
        steps = self.steps(table.clamp(max=_STEPS - 1)).to(maps.dtype).repeat(1, *coefficients.shape[1:3], 1)
        return self.blocks(_with_coordinates(maps * steps.permute(0, 3, 1, 2), maps))


class _Fusion(nn.Module):
    """Squeeze and excitation by channel and by place, then a convolution."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.channels, self.places = SqueezeExcite(inputs, rd_channels=max(inputs // 16, 2)), nn.Conv2d(inputs, 1, 1)
        self.mix = nn.Sequential(nn.Conv2d(inputs, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(inplace=True))

    def forward(self, maps: Tensor) -> Tensor:
        return self.mix(self.channels(maps) + maps * self.places(maps).sigmoid())


class DtdNetwork(PaperNetwork):
    def __init__(
        self, width: int, depth: int, dct_width: int, swin: Sequence[Sequence[int]], wide_head: bool, green: float
    ) -> None:
        super().__init__()
        widths, last = [width << level for level in range(4)], 2 * width // 3
        self.normalise = Normalise((0.485, green, 0.406))
        starts = (
            [nn.Conv2d(6, width, 4, 4), LayerNorm2d(width, 1e-6)],
            [LayerNorm2d(width, 1e-6), nn.Conv2d(width, widths[1], 2, 2)],
        )
        self.visual = nn.ModuleList(
            nn.Sequential(*start, nn.Sequential(*(_ConvNeXtBlock(widths[level]) for _ in range(depth))))
            for level, start in enumerate(starts)
        )
        self.frequencies, self.fusion = _Frequencies(dct_width, depth), _Fusion(widths[1] + dct_width, widths[1])
        self.swin = nn.ModuleList(
            SwinStage(widths[n + 1], blocks, window, span, merges=n < 2)
            for n, (blocks, window, span) in enumerate(swin)
        )
        self.norms = nn.ModuleList(LayerNorm2d(one, 1e-6) for one in widths)
        self.decoder = Decoder(widths, last)
        self.head = nn.Conv2d(last, 4 * last if wide_head else 1, 3, padding=1)
        self.classify = nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(4 * last, 1, 1)) if wide_head else nn.Identity()

    def forward(self, pixels: Tensor, table: Tensor, coefficients: Tensor) -> Tensor:
        fine = self.visual[0](_with_coordinates(self.normalise(pixels)))
        fused = self.fusion(torch.cat([self.norms[1](self.visual[1](fine)), self.frequencies(table, coefficients)], 1))
        middle = self.swin[0](fused.permute(0, 2, 3, 1))
        coarse = self.swin[2](self.swin[1](middle))
        levels = [
            self.norms[0](fine),
            fused,
            *(self.norms[n](one.permute(0, 3, 1, 2)) for n, one in ((2, middle), (3, coarse))),
        ]
        return self.classify(stretch(self.head(self.decoder(levels)), pixels.shape[1:3]))[:, 0].float()
