"""Degraded copies of an example. Each depends on the sample's content alone, so every model sees the same."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace

import cv2
import numpy as np

from ...datamodules.common.errors import choose
from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Page
from ...datamodules.manifests.samples import Example
from .preparation import rescaled

Degradation = Callable[[Example, float, np.random.Generator], Example]


def _jpeg(example: Example, quality: float, rng: np.random.Generator) -> Example:
    return replace(example, page=compress(example.page.pixels, int(quality)))


def _resize(example: Example, factor: float, rng: np.random.Generator) -> Example:
    height, width = (max(round(side * factor), 1) for side in example.page.shape)
    return rescaled(example, (height, width))


def _blur(example: Example, sigma: float, rng: np.random.Generator) -> Example:
    return replace(example, page=Page(cv2.GaussianBlur(example.page.pixels, (0, 0), sigma)))


def _noise(example: Example, sigma: float, rng: np.random.Generator) -> Example:
    noisy = example.page.pixels + np.float32(sigma) * rng.standard_normal(example.page.pixels.shape, np.float32)
    return replace(example, page=Page(noisy.round().clip(0, 255).astype(np.uint8)))


def _crop(example: Example, quality: float, rng: np.random.Generator) -> Example:
    """Cut 1 to 7 pixels off the top and left, so that the next compression has a new grid."""
    top, left = (min(int(rng.integers(1, 8)), side - 1) for side in example.page.shape)
    mask = None if example.mask is None else example.mask[top:, left:]
    return Example(compress(example.page.pixels[top:, left:], int(quality)), example.forged, mask)


def _messenger(example: Example, longest: float, rng: np.random.Generator) -> Example:
    """Shrunk and compressed on sending, and compressed again on forwarding."""
    sent = _jpeg(_resize(example, min(longest / max(example.page.shape), 0.9), rng), 80, rng)
    return _jpeg(sent, 70, rng)


DEGRADATIONS: dict[str, tuple[Degradation, tuple[float, ...]]] = {
    "jpeg": (_jpeg, (90, 70, 50)),
    "resize": (_resize, (1.25, 0.75, 0.5)),
    "blur": (_blur, (0.5, 1, 2)),
    "noise": (_noise, (2, 5, 10)),
    "crop": (_crop, (95,)),
    "messenger": (_messenger, (1600,)),
}


def conditions(kinds: Iterable[str]) -> list[tuple[str, float]]:
    """Every (kind, level) of these kinds, or of all if none is named."""
    return [
        (kind, level) for kind in list(kinds) or DEGRADATIONS for level in choose("robustness", kind, DEGRADATIONS)[1]
    ]


def degrade(example: Example, kind: str, level: float, content: str) -> Example:
    rng = np.random.default_rng([int(content, 16), zlib.crc32(kind.encode())])
    return DEGRADATIONS[kind][0](example, level, rng)
