"""Editing one region of a photograph."""

import cv2
import numpy as np

from ..page import Box, cut
from .forger import Donor, Edit, Forger, add_grain, blend

_LARGEST_REGENERATED = 384  # the autoencoder takes seconds even for this


def _region(shape: tuple[int, ...], largest: int, rng: np.random.Generator) -> tuple[Box, np.ndarray]:
    """A box, and a region that nearly fills it: mostly a blob, sometimes the rectangle that people drag."""
    height, width = (min(int(side * rng.uniform(0.2, 0.8)), largest) for side in shape[:2])
    top, left = int(rng.integers(shape[0] - height + 1)), int(rng.integers(shape[1] - width + 1))
    box = left, top, left + width, top + height
    if rng.random() < 0.3:
        return box, np.pad(np.ones((height - 6, width - 6), bool), 3)
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    ripples = sum(rng.normal(0, 0.25 / order) * np.cos(order * angles + rng.uniform(0, 7)) for order in range(2, 12))
    outline = np.exp(ripples)[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
    outline = (outline - outline.min(0)) / np.ptp(outline, axis=0) * (width - 7, height - 7) + 3
    blob = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline.round().astype(np.int32)], 1)
    return box, blob.astype(bool)


def _borrow(source: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    scale = 1 if rng.random() < 0.4 else rng.uniform(0.6, 1.4)
    height, width = (min(round(side * scale), room) for side, room in zip(shape[:2], source.shape, strict=False))
    top, left = rng.integers(source.shape[0] - height + 1), rng.integers(source.shape[1] - width + 1)
    piece = source[top : top + height, left : left + width][:, :: rng.choice([1, -1])]
    return cv2.resize(np.ascontiguousarray(piece), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def _remove(patch: np.ndarray, blob: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Diffusion inpainting leaves no detail, so it loses nothing by running small.
    size = tuple(min(side, 96) for side in blob.shape[::-1])
    hole = cv2.dilate(cv2.resize(blob.astype(np.uint8), size), np.ones((3, 3), np.uint8))
    hole[[0, -1]] = hole[:, [0, -1]] = 0
    filled = cv2.inpaint(cv2.resize(patch, size, interpolation=cv2.INTER_AREA), hole, 4, cv2.INPAINT_TELEA)
    return add_grain(cv2.resize(filled, blob.shape[::-1], interpolation=cv2.INTER_CUBIC), rng.uniform(0, 4), rng)


class PhotoForger(Forger):
    kinds = ("splice", "copy-move", "removal", "regeneration")
    slow_kinds = ("regeneration",)
    needs = "at least 64 pixels a side"

    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        if min(pixels.shape[:2]) < 64:
            return None
        box, blob = _region(pixels.shape, _LARGEST_REGENERATED if kind == "regeneration" else 10**6, rng)
        patch = np.ascontiguousarray(cut(pixels, box))
        if kind == "regeneration":
            from .autoencoder import regenerate

            content = regenerate(patch)
        elif kind == "removal":
            content = _remove(patch, blob, rng)
        else:
            content = _borrow(donor() if kind == "splice" else pixels, patch.shape, rng)
        edited, mask = pixels.copy(), np.zeros(pixels.shape[:2], bool)
        cut(edited, box)[:], cut(mask, box)[:] = blend(patch, content, blob, rng.choice([0, 2, 5])), blob
        return None if np.array_equal(cut(edited, box), patch) else (edited, mask)
