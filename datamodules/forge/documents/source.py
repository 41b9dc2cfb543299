"""Where a page's print and its blank paper are."""

from functools import cached_property

import cv2
import numpy as np

from ...images.page import Box
from ..forger import around, pick
from .words import find_words, ink


def anywhere(pixels: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    return around(pixels, rng.integers(pixels.shape[:2]).tolist(), side)


def near_print(pixels: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    step = 8 * (1 + int(np.sqrt(pixels.size / 3) // 1600))
    rows, columns = np.nonzero(np.abs(np.diff(pixels[::step, ::step, 1].astype(np.int16))) > 40)
    at = rng.integers(len(rows)) if len(rows) else None
    return around(pixels, (0, 0) if at is None else (step * int(rows[at]), step * int(columns[at])), side)


class Source:
    """A page, with where its print and its blank paper are."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self.ink = pixels, ink(pixels)
        self.words = find_words(self.ink)

    @cached_property
    def _ink_sums(self) -> np.ndarray:
        return cv2.integral(self.ink)

    def blank_near(self, box: Box, rng: np.random.Generator) -> Box | None:
        """A box of the same size that holds no print."""
        width, height = box[2] - box[0], box[3] - box[1]
        room = np.subtract(self.pixels.shape[1::-1], (width, height))
        left, top = (rng.normal(box[:2], (width + 3 * height, 3 * height), (64, 2)).astype(int).clip(0, room)).T
        sums, right, bottom = self._ink_sums, left + width, top + height
        inked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        if not len(free := np.flatnonzero(inked <= width * height // 200)):
            return None
        return int(left[free[0]]), int(top[free[0]]), int(right[free[0]]), int(bottom[free[0]])

    def print_like(self, box: Box, margin: int, rng: np.random.Generator, own: bool) -> np.ndarray:
        """Print of about this height, cut to the box's size: as it is if it fits, or else scaled to fit."""
        width, height = box[2] - box[0], box[3] - box[1]
        words = self.words
        if own and (elsewhere := (np.abs(words[:, :2] - box[:2]) > (width, height)).any(1)).any():
            words = words[elsewhere]
        sizes = words[:, 2:] - words[:, :2] + 2 * margin
        misfit = np.abs(np.log(sizes / (width, height))) @ (0.15, 1)
        word = words[rng.choice(np.argsort(misfit, kind="stable")[:4])]
        scale = (word[3] - word[1] + 2 * margin) / height
        scale = 1 if abs(scale - 1) < 0.2 and rng.random() < 0.8 else scale
        wide, high = max(round(width * scale), 1), max(round(height * scale), 1)
        left = min(max(word[0] - margin, 0), max(self.pixels.shape[1] - wide, 0))
        top = min(max((word[1] + word[3] - high) // 2, 0), max(self.pixels.shape[0] - high, 0))
        piece = np.ascontiguousarray(self.pixels[top : top + high, left : left + wide])
        return cv2.resize(piece, (width, height), interpolation=pick(rng, (cv2.INTER_LINEAR, cv2.INTER_CUBIC)))
