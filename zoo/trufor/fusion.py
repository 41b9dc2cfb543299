"""How the pixel and noise streams meet after each stage, as in CMX (Zhang et al. 2023)."""

import torch
from torch import Tensor, nn


class Rectifier(nn.Module):
    """Each stream takes in the other, weighted by channel and by place."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = nn.Sequential(nn.Linear(4 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, 2 * width))
        self.places = nn.Sequential(nn.Conv2d(2 * width, width, 1), nn.ReLU(), nn.Conv2d(width, 2, 1))

    def forward(self, streams: list[Tensor]) -> list[Tensor]:
        both = torch.cat(streams, 1)
        by_channel = self.channels(torch.cat([both.mean((2, 3)), both.amax((2, 3))], 1)).sigmoid()[..., None, None]
        weights = zip(by_channel.chunk(2, 1), self.places(both).sigmoid().chunk(2, 1), streams, strict=True)
        gifts = [stream * channels + stream * places for channels, places, stream in weights]
        return [stream.add(gift, alpha=0.5) for stream, gift in zip(streams, gifts[::-1], strict=True)]


class _Side(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.split = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU())
        self.kv, self.join = nn.Linear(width, 2 * width, bias=False), nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)

    def context(self, shared: Tensor, heads: int) -> Tensor:
        """(N, heads, D, D). It sums over the whole image, and so outgrows bfloat16's digits."""
        keys, values = self.kv(shared).float().unflatten(2, (2, heads, -1)).permute(2, 0, 3, 1, 4)
        with torch.autocast(shared.device.type, enabled=False):
            return (keys.mT @ values * keys.shape[3] ** -0.5).softmax(2)


class Fusion(nn.Module):
    """Each stream reads the other's global context, and then they are merged."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.first, self.second = heads, _Side(width), _Side(width)
        self.shortcut, self.norm = nn.Conv2d(2 * width, width, 1, bias=False), nn.BatchNorm2d(width)
        self.merge = nn.Sequential(
            nn.Conv2d(2 * width, width, 1),
            nn.Conv2d(width, width, 3, padding=1, groups=width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 1),
            nn.BatchNorm2d(width),
        )

    def forward(self, streams: list[Tensor]) -> Tensor:
        sides, tokens = (self.first, self.second), [stream.flatten(2).mT for stream in streams]
        halves = [side.split(own).chunk(2, 2) for side, own in zip(sides, tokens, strict=True)]
        contexts = [side.context(shared, self.heads) for side, (_, shared) in zip(sides, halves, strict=True)]
        crossed = []
        for side, own, (kept, shared), context in zip(sides, tokens, halves, contexts[::-1], strict=True):
            read = (shared.unflatten(2, (self.heads, -1)).transpose(1, 2) @ context).transpose(1, 2).flatten(2)
            crossed.append(side.norm(own + side.join(torch.cat([kept, read], 2))))
        both = torch.cat(crossed, 2).unflatten(1, streams[0].shape[2:]).permute(0, 3, 1, 2)
        return self.norm(self.shortcut(both) + self.merge(both))
