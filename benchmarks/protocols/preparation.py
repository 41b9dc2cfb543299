"""What a protocol does to an example before a model sees it."""

import cv2
import numpy as np

from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Page, cut
from ...datamodules.images.resizing import resize_mask, resized
from ...datamodules.manifests.samples import Example
from ...zoo.inference.tiling import cover
from .named import Protocol

SMALLEST_PATCH_AREA = 65
"""Tampered pixels that make a patch cut from a larger image count."""
_PATCH_QUALITY = 95


def rescaled(example: Example, shape: tuple[int, int]) -> Example:
    pixels = resized(example.page.pixels, shape)
    return Example(Page(pixels), example.forged, None if example.mask is None else resize_mask(example.mask, shape))


def _squared(example: Example, side: int) -> Example:
    """With the very calls that IMDLBenCo makes: OpenCV's nearest neighbour is not Pillow's."""
    pixels, mask = cv2.resize(example.page.pixels, (side, side), interpolation=cv2.INTER_LINEAR), example.mask
    if mask is not None:
        mask = cv2.resize(mask.astype(np.uint8), (side, side), interpolation=cv2.INTER_NEAREST).view(bool)
    return Example(Page(pixels), example.forged, mask)


def _compressed(example: Example, qualities: list[int], mode: str) -> Example:
    page = example.page
    for quality in qualities if mode == "all" else qualities[-1:]:
        page = compress(cv2.cvtColor(page.pixels, cv2.COLOR_RGB2GRAY) if mode == "all" else page.pixels, quality)
    return Example(page, example.forged, example.mask)


def _patches(example: Example, side: int) -> list[Example]:
    if example.page.shape == (side, side):
        return [example]
    if min(example.page.shape) < side:
        height, width = (round(length * side / min(example.page.shape)) for length in example.page.shape)
        example = rescaled(example, (height, width))
    patches = []
    for box in cover(example.page.shape, side):
        mask = None if example.mask is None else cut(example.mask, box)
        if mask is not None and np.count_nonzero(mask) < SMALLEST_PATCH_AREA:
            mask = np.zeros_like(mask)
        patches.append(Example(compress(example.page.crop(box).pixels, _PATCH_QUALITY), example.forged, mask))
    return patches


def prepare(example: Example, qualities: list[int] | None, protocol: Protocol) -> list[Example]:
    """The parts that a model is shown: the example itself unless the protocol changes the input."""
    if protocol.compression and qualities:
        example = _compressed(example, qualities, protocol.compression)
    if protocol.resize:
        example = _squared(example, protocol.resize)
    return _patches(example, protocol.patch) if protocol.patch else [example]
