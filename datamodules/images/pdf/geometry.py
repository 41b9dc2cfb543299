"""Rectangles, and the (3, 3) matrices that move them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..page import Box


class Rect(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def width(self) -> float:
        return max(self.x1 - self.x0, 0)

    @property
    def height(self) -> float:
        return max(self.y1 - self.y0, 0)

    @property
    def area(self) -> float:
        return self.width * self.height

    def __and__(self, other: "Rect") -> "Rect":
        return Rect(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))

    def share_in(self, other: "Rect") -> float:
        return (self & other).area / self.area if self.area else 0

    def grown(self, margin: float) -> "Rect":
        return Rect(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def moved(self, matrix: np.ndarray) -> "Rect":
        """The upright rectangle around the moved corners."""
        (a, c, e), (b, d, f), _ = matrix.tolist()
        xs, ys = (a * self.x0, a * self.x1), (c * self.y0, c * self.y1)
        us, vs = (b * self.x0, b * self.x1), (d * self.y0, d * self.y1)
        return Rect(min(xs) + min(ys) + e, min(us) + min(vs) + f, max(xs) + max(ys) + e, max(us) + max(vs) + f)

    def rounded(self) -> Box:
        return round(self.x0), round(self.y0), round(self.x1), round(self.y1)


UNIT = Rect(0, 0, 1, 1)


def around(rects: Iterable[Rect]) -> Rect:
    x0, y0, x1, y1 = zip(*rects, strict=True)
    return Rect(min(x0), min(y0), max(x1), max(y1))


def affine(a: float, b: float, c: float, d: float, e: float, f: float) -> np.ndarray:
    """From the six numbers of a PDF matrix."""
    return np.array([[a, c, e], [b, d, f], [0, 0, 1]], float)


def six(matrix: np.ndarray) -> list[float]:
    return matrix[:2].T.ravel().tolist()


def fitting(source: Rect, target: Rect) -> np.ndarray:
    """The matrix that lays one rectangle on another."""
    across, down = target.width / source.width, target.height / source.height
    return affine(across, 0, 0, down, target.x0 - across * source.x0, target.y0 - down * source.y0)


@dataclass(frozen=True, eq=False)
class Frame:
    """A grid of pixels laid over a page."""

    to_pixels: np.ndarray
    shape: tuple[int, int]

    @property
    def rect(self) -> Rect:
        return Rect(0, 0, self.shape[1], self.shape[0])

    def box(self, rect: Rect) -> Box:
        """The pixels that a part of the page touches. A part outside the frame gets those nearest to it."""
        x0, y0, x1, y1 = rect.moved(self.to_pixels)
        height, width = self.shape
        left, top = min(max(math.floor(x0), 0), width - 1), min(max(math.floor(y0), 0), height - 1)
        return left, top, min(max(math.ceil(x1), left + 1), width), min(max(math.ceil(y1), top + 1), height)

    def window(self, rect: Rect) -> tuple[slice, slice]:
        left, top, right, bottom = self.box(rect)
        return slice(top, bottom), slice(left, right)
