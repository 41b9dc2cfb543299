"""Noiseprint++, two SegFormer encoders that exchange what they find, and three heads."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from timm.models.pvt_v2 import Block
from torch import Tensor, nn

from ..layers import IMAGENET_MEAN, IMAGENET_STD, Float32Linear, Normalise, conv_unit, enlarge
from ..papers.blocks import Float32Conv, LevelSum, PaperNetwork
from .fusion import Fusion, Rectifier

_HEAD_WIDTH = 64


class Output(NamedTuple):
    """All are logits."""

    map: Tensor
    confidence: Tensor | None = None
    score: Tensor | None = None


class _Stage(nn.Module):
    """One of a Mix Transformer's four, whose block is also PVT v2's."""

    def __init__(self, level: int, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        norm = functools.partial(nn.LayerNorm, eps=1e-6)
        self.embed = nn.Conv2d(inputs, width, 3, 2, 1) if level else nn.Conv2d(inputs, width, 7, 4, 3)
        self.embed_norm, self.norm = nn.LayerNorm(width), norm(width)
        options = {"sr_ratio": 8 >> level, "qkv_bias": True, "drop_path": level / 30, "norm_layer": norm}
        self.blocks = nn.ModuleList(Block(width, _heads(width), **options) for _ in range(depth))

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.embed(maps)
        tokens, size = self.embed_norm(maps.flatten(2).mT), maps.shape[2:]
        for block in self.blocks:
            tokens = block(tokens, size)
        return self.norm(tokens).unflatten(1, size).permute(0, 3, 1, 2)


def _heads(width: int) -> int:
    return max(width // _HEAD_WIDTH, 1)


def _decoder(widths: Sequence[int], width: int, epsilon: float) -> nn.Sequential:
    norm = nn.BatchNorm2d(width, epsilon)
    return nn.Sequential(
        LevelSum(widths, width), norm, nn.ReLU(inplace=True), nn.Dropout2d(0.1), nn.Conv2d(width, 1, 1)
    )


def _statistics(values: Tensor, log_weights: Tensor) -> list[Tensor]:
    """The weighted soft minimum, soft maximum, mean and mean square of each row."""
    log_weights = log_weights.log_softmax(1)
    weighted = log_weights.exp() * values
    extremes = [-(log_weights - values).logsumexp(1), (log_weights + values).logsumexp(1)]
    return [*extremes, weighted.sum(1), (weighted * values).sum(1)]


class TruForNetwork(PaperNetwork):
    def __init__(
        self,
        widths: Sequence[int],
        depths: Sequence[int],
        decoder_width: int,
        noise_width: int,
        noise_depth: int,
        scored: bool,
        normalised_twice: bool,
    ) -> None:
        super().__init__()
        mean, std = (IMAGENET_MEAN, IMAGENET_STD) if normalised_twice else ([0.0] * 3, [256 / 255] * 3)
        self.scale = Normalise(mean, std)
        self.normalise = Normalise(
            (mean + np.multiply(std, IMAGENET_MEAN)).tolist(), np.multiply(std, IMAGENET_STD).tolist()
        )
        self.extractor = nn.Sequential(
            Float32Conv(noise_width),
            nn.ReLU(inplace=True),
            *(layer for _ in range(noise_depth - 2) for layer in conv_unit(noise_width, noise_width)),
            nn.Conv2d(noise_width, 1, 3, padding=1),
        )
        sizes = list(zip(range(4), [3, *widths], widths, depths, strict=False))
        self.image, self.noise = (nn.ModuleList(_Stage(*size) for size in sizes) for _ in range(2))
        self.rectifiers = nn.ModuleList(map(Rectifier, widths))
        self.fusions = nn.ModuleList(Fusion(width, _heads(width)) for width in widths)
        # The two epsilons differ in the authors' released inference.
        self.anomaly = _decoder(widths, decoder_width, 1e-3)
        self.confidence = _decoder(widths, decoder_width, 1e-5) if scored else None
        if scored:
            self.score = nn.Sequential(Float32Linear(8, 128), nn.ReLU(), nn.Dropout(0.5), Float32Linear(128, 1))

    def forward(self, pixels: Tensor) -> Output:
        streams, levels = [self.normalise(pixels), self.extractor(self.scale(pixels)).expand(-1, 3, -1, -1)], []
        for image, noise, rectify, fuse in zip(self.image, self.noise, self.rectifiers, self.fusions, strict=True):
            streams = rectify([image(streams[0]), noise(streams[1])])
            levels.append(fuse(streams))
        logits = enlarge(self.anomaly(levels).float(), pixels.shape[1:3])[:, 0]
        if self.confidence is None:
            return Output(logits)
        # The paper trains these heads afterwards, on a frozen map; detaching does that in one run.
        confidence = enlarge(self.confidence([level.detach() for level in levels]).float(), pixels.shape[1:3])[:, 0]
        trust, evidence = confidence.detach().flatten(1), logits.detach().flatten(1)
        with torch.autocast(pixels.device.type, enabled=False):
            pooled = _statistics(trust, torch.zeros_like(trust)) + _statistics(evidence, F.logsigmoid(trust))
            return Output(logits, confidence, self.score(torch.stack(pooled, 1))[:, 0])
