"""What happens to a file between the forger and whoever checks it."""

import io
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from ..images.jpeg import Quality, compress
from ..images.resizing import resized
from .forger import pick
from .painting import greyed

_SMALLEST_SIDE = 64


class Step(Protocol):
    def pixels(self, pixels: np.ndarray) -> np.ndarray: ...

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return mask


@dataclass(frozen=True)
class Save(Step):
    quality: Quality
    subsampling: int = 2

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        return compress(pixels, self.quality, self.subsampling).pixels


@dataclass(frozen=True)
class Crop(Step):
    """A few rows and columns are enough, since what matters is that the JPEG grid moves."""

    top: int
    left: int

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        if min(pixels.shape[:2]) < _SMALLEST_SIDE:
            return pixels
        return np.ascontiguousarray(pixels[self.top :, self.left :])

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return self.pixels(mask)


@dataclass(frozen=True)
class Rescale(Step):
    scale: float
    interpolation: int

    def _shape(self, array: np.ndarray) -> tuple[int, int]:
        scale = self.scale if min(array.shape[:2]) >= _SMALLEST_SIDE else 1
        return round(array.shape[0] * scale), round(array.shape[1] * scale)

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        return cv2.resize(pixels, self._shape(pixels)[::-1], interpolation=self.interpolation)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return resized(mask * np.uint8(255), self._shape(mask)) > 127


@dataclass(frozen=True)
class ToWebp(Step):
    quality: int

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        if max(pixels.shape) > 16383:  # the format's limit
            return pixels
        Image.fromarray(pixels).save(buffer := io.BytesIO(), "WEBP", quality=self.quality, method=0)
        return np.array(Image.open(buffer))


class ToGrey(Step):
    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        return greyed(pixels)


Route = tuple[tuple[Step, ...], Quality | None]
"""The steps after the forger's own save, and how the file is saved at last; None for PNG."""


def _rescale(rng: np.random.Generator, smallest: float, largest: float) -> Rescale:
    methods = cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_CUBIC, cv2.INTER_CUBIC, cv2.INTER_LINEAR
    return Rescale(rng.uniform(smallest, largest), pick(rng, methods))


def _crop(rng: np.random.Generator) -> Crop:
    return Crop(*rng.integers(1, 16, 2).tolist())


def _usual(rng: np.random.Generator) -> int:
    """The defaults of common programs, or any other quality."""
    return pick(rng, (75, 80, 85, 90, 92, 95, 95, 100, *rng.integers(70, 101, 6).tolist()))


def _saved_again(rng: np.random.Generator) -> Route:
    return (), max(_usual(rng), _usual(rng))


def _saved_twice(rng: np.random.Generator) -> Route:
    return (Save(int(rng.integers(75, 96))),), int(rng.integers(88, 101))


def _cropped(rng: np.random.Generator) -> Route:
    return (_crop(rng),), pick(rng, (_usual(rng), _usual(rng), None))


def _mailed(rng: np.random.Generator) -> Route:
    return (_rescale(rng, 0.6, 0.97),), _usual(rng)


def _converted(rng: np.random.Generator) -> Route:
    steps: tuple[tuple[Step, ...], ...] = (), (ToGrey(),), (ToWebp(int(rng.integers(75, 96))),)
    return pick(rng, steps), pick(rng, (None, _usual(rng)))


def _put_in_a_pdf(rng: np.random.Generator) -> Route:
    """An office program samples the picture down and compresses it, and a viewer draws it at its own scale."""
    return (_rescale(rng, 0.75, 1), Save(_usual(rng)), _rescale(rng, 0.9, 1.3)), None


def _captured_from_a_screen(rng: np.random.Generator) -> Route:
    return (_rescale(rng, 0.65, 1.35), _crop(rng)), pick(rng, (None, _usual(rng)))


_ROUTES = {
    _saved_again: 0.28,
    _saved_twice: 0.12,
    _cropped: 0.12,
    _mailed: 0.28,
    _converted: 0.07,
    _put_in_a_pdf: 0.04,
    _captured_from_a_screen: 0.09,
}


def draw_route(rng: np.random.Generator) -> Route:
    return list(_ROUTES)[rng.choice(len(_ROUTES), p=list(_ROUTES.values()))](rng)
