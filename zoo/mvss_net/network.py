"""Two ResNets, on pixels and on constrained noise, under dual attention; and a branch that finds edges."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from timm.models.resnet import Bottleneck
from torch import Tensor, nn

from ..layers import Normalise, conv_unit
from ..papers.blocks import PaperNetwork, stretch

_LUMA = (0.1140, 0.5870, 0.2989)  # blue first, also where the pixels are not


class _ResNet(nn.ModuleList):
    """Its last stage keeps the stride of 16, and doubles its dilation with each block."""

    def __init__(self, width: int, depths: Sequence[int]) -> None:
        stages = [nn.Sequential(*conv_unit(3, width, 7, 2), nn.MaxPool2d(3, 2, 1))]
        for level, (depth, stride) in enumerate(zip(depths, (1, 2, 2, 1), strict=True)):
            inner = width << level
            inputs = 2 * inner if level else width
            first = Bottleneck(inputs, inner, stride, conv_unit(inputs, 4 * inner, 1, stride)[:2])
            rest = (Bottleneck(4 * inner, inner, dilation=2**n if level == 3 else 1) for n in range(1, depth))
            stages.append(nn.Sequential(first, *rest))
        super().__init__(stages)

    def forward(self, maps: Tensor) -> list[Tensor]:
        return [maps := stage(maps) for stage in self][1:]


class _Bayar(nn.Module):
    """Three 5x5 filters, each of which predicts a grey pixel from its neighbours and keeps the error."""

    def __init__(self) -> None:
        super().__init__()
        self.kernel = nn.Parameter(torch.rand(1, 3, 24))

    def forward(self, image: Tensor) -> Tensor:
        before, after = (self.kernel[0] / self.kernel[0].sum(1, keepdim=True)).chunk(2, 1)
        filters = torch.cat([before, -torch.ones_like(before[:, :1]), after], 1).view(3, 1, 5, 5)
        grey = torch.stack([share * image[:, channel] for channel, share in enumerate(_LUMA)]).sum(0)
        with torch.autocast(image.device.type, enabled=False):
            return F.conv2d(grey[:, None], filters, padding=2)


class _Attention(nn.Module):
    """Among places or among channels. The products are not scaled, so they need float32."""

    def __init__(self, width: int, among_places: bool) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(1))
        self.qkv = nn.ModuleList(nn.Conv2d(width, width // share, 1) for share in (8, 8, 1) if among_places)

    def forward(self, maps: Tensor) -> Tensor:
        parts = [part.flatten(2).float() for part in [project(maps) for project in self.qkv] or [maps]]
        with torch.autocast(maps.device.type, enabled=False):
            weights = (parts[0].mT @ parts[1] if self.qkv else -(parts[0] @ parts[0].mT)).softmax(2)
        read = weights @ parts[2].mT if self.qkv else parts[0].mT @ weights.mT
        return maps + self.gain * read.mT.unflatten(2, maps.shape[2:])


class _EdgeBlock(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(inputs, 1, 1)
        self.refine = nn.Sequential(nn.Conv2d(1, 1, 3, 1, 1), nn.BatchNorm2d(1), nn.ReLU(), nn.Conv2d(1, 1, 3, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.reduce(maps)
        return maps + self.refine(maps)


class _Edges(nn.Module):
    """Each level is weighted by its Sobel gradient, and they are added up from fine to coarse."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.across, self.down = (nn.ModuleList(conv_unit(width, 1)[:2] for width in widths) for _ in range(2))
        self.levels, self.sums = (nn.ModuleList(map(_EdgeBlock, sizes)) for sizes in (widths, [1, 1, 1]))
        sobel = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([1.0, 0, -1]))
        for filters, kernel in ((self.across, sobel), (self.down, sobel.T)):
            for unit in filters:
                next(unit.parameters()).requires_grad_(False).copy_(kernel)

    def forward(self, levels: list[Tensor]) -> Tensor:
        found = []
        for level, across, down, block in zip(levels, self.across, self.down, self.levels, strict=True):
            gradient = (across(level).float().square() + down(level).float().square() + 1e-12).sqrt()
            found.append(block(gradient.sigmoid() * level).relu())
        total = found[0]
        for other, block in zip(found[1:], self.sums, strict=True):
            total = block(total.relu() + stretch(other, total.shape[2:]))
        return total[:, 0].float()


class MvssNetwork(PaperNetwork):
    def __init__(self, width: int, depths: Sequence[int], blue_first: bool) -> None:
        super().__init__()
        self.blue_first, self.normalise, self.bayar = blue_first, Normalise(), _Bayar()
        self.image, self.noise = _ResNet(width, depths), _ResNet(width, depths)
        self.edges, inner = _Edges([4 * width << level for level in range(4)]), 16 * width
        self.places, self.channels = (
            nn.Sequential(conv_unit(4 * inner, inner), _Attention(inner, among_places), conv_unit(inner, inner))
            for among_places in (True, False)
        )
        self.out = nn.Sequential(nn.Dropout(0.1), nn.Conv2d(inner, 1, 1))

    def with_levels(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The logits, and what `edges` takes. That branch serves only training."""
        image = self.normalise(pixels.flip(3) if self.blue_first else pixels)
        levels = self.image(image)
        both = torch.cat([levels[-1], self.noise(self.bayar(image))[-1]], 1)
        return stretch(self.out(self.places(both) + self.channels(both)).float(), pixels.shape[1:3])[:, 0], levels

    def forward(self, pixels: Tensor) -> Tensor:
        return self.with_levels(pixels)[0]
