"""What a picture goes through before and after its edit, drawn once for a forgery and its twin."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..images.jpeg import Quality, compress
from ..images.page import Page
from .transit import Save, Step, draw_route


def _quality(rng: np.random.Generator, lowest: int, highest: int) -> Quality:
    """Mostly libjpeg's table. Scanners, cameras and editors have their own, so some are made up."""
    quality = int(rng.integers(lowest, highest + 1))
    if rng.random() < 0.75:
        return quality
    rise = (np.add.outer(np.arange(8), np.arange(8)) / 14) ** rng.uniform(0.7, 2)
    steps = (101 - quality) / 50 * (12 + rng.uniform(15, 130) * np.minimum(rise, rng.uniform(0.3, 1)))
    return tuple((steps * rng.uniform(0.9, 1.1, (8, 8))).round().clip(1, 255).astype(int).ravel().tolist())


@dataclass(frozen=True)
class History:
    before: tuple[tuple[Quality, int, int], ...]
    """What the file that the forger opens went through: each a quality, and its grid's shift down and across."""
    after: Quality | None
    """How the file is saved at last; None for PNG."""
    subsampling: int
    between: tuple[Step, ...] = ()
    """From the edit to that last save."""

    @classmethod
    def draw(cls, rng: np.random.Generator, passed_on: float = 0) -> "History":
        """`passed_on` is the chance that the forger's save is not the last thing to happen to the file."""
        count = rng.choice(3, p=(0.17, 0.7, 0.13))
        shifts = [rng.integers(8, size=2) * (rng.random() < chance) for chance in (0.7, 0.05)][2 - count :]
        lowest = int(rng.choice([70, 85, 97], p=(0.3, 0.4, 0.3)))
        history = cls(
            before=tuple((_quality(rng, 55, 95), int(down), int(across)) for down, across in shifts),
            after=_quality(rng, lowest, 100) if rng.random() < 0.8 else None,
            subsampling=int(rng.choice([0, 2])),
        )
        if rng.random() >= passed_on:
            return history
        steps, last = draw_route(rng)
        first = () if history.after is None else (Save(history.after, history.subsampling),)
        return replace(history, between=(*first, *steps), after=last, subsampling=2)

    def received(self, pixels: np.ndarray) -> np.ndarray:
        for quality, down, across in self.before:
            padded = cv2.copyMakeBorder(pixels, down, 0, across, 0, cv2.BORDER_REPLICATE) if down + across else pixels
            pixels = np.ascontiguousarray(compress(padded, quality).pixels[down:, across:])
        return pixels

    def saved(self, pixels: np.ndarray) -> Page:
        for step in self.between:
            pixels = step.pixels(pixels)
        return compress(pixels, self.after, self.subsampling)

    def followed(self, mask: np.ndarray) -> np.ndarray:
        """The mask where `saved` leaves its pixels."""
        for step in self.between:
            mask = step.mask(mask)
        return mask
