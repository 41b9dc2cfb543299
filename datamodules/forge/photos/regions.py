"""The shapes of edits in photographs. Each is a mask that keeps three pixels clear of its patch's rim."""

import cv2
import numpy as np

from ...images.page import Box

_RIM = 3


def place(size: tuple[int, ...], shares: tuple[float, float], largest: int, rng: np.random.Generator) -> Box:
    height, width = (min(max(int(side * rng.uniform(*shares)), 16), largest) for side in size[:2])
    top, left = int(rng.integers(size[0] - height + 1)), int(rng.integers(size[1] - width + 1))
    return left, top, left + width, top + height


def _within_rim(drawn: np.ndarray) -> np.ndarray:
    return np.pad(drawn[_RIM:-_RIM, _RIM:-_RIM] > 0, _RIM)


def shape(size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """What people drag or lasso: a rectangle, a polygon, an ellipse or a blob."""
    chance = rng.random()
    if chance < 0.25:
        return _within_rim(np.ones(size[:2]))
    corners = int(rng.integers(3, 8)) if chance < 0.4 else 180
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform(0, 7)
    ripples = sum(rng.normal(0, 0.25 / order) * np.cos(order * angles + rng.uniform(0, 7)) for order in range(2, 12))
    points = np.exp(np.multiply(ripples, chance > 0.5)).reshape(-1, 1) * np.stack([np.cos(angles), np.sin(angles)], 1)
    points = (points - points.min(0)) / np.ptp(points, axis=0) * np.subtract(size[1::-1], 2 * _RIM + 1) + _RIM
    return cv2.fillPoly(np.zeros(size[:2], np.uint8), [points.round().astype(np.int32)], 1) > 0


def strokes(size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """What people paint with an eraser's brush."""
    points = (rng.uniform(0.15, 0.85, (rng.integers(3, 9), 2)) * size[1::-1]).astype(np.int32)
    brush = max(int(min(size[:2]) * rng.uniform(0.12, 0.3)), 3)
    return _within_rim(cv2.polylines(np.zeros(size[:2], np.uint8), [points], False, 1, brush))


def outline(content: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What lies in the middle of `content`, cut out along its own edges as a selection tool would."""
    height, width = content.shape[:2]
    seeds = np.pad(np.zeros((height - 2 * _RIM, width - 2 * _RIM), np.int32), _RIM, constant_values=1)
    axes = [max(int(side * rng.uniform(0.1, 0.25)), 2) for side in (width, height)]
    cv2.ellipse(seeds, (width // 2, height // 2), axes, 0, 0, 360, 2, -1)
    inside = (cv2.watershed(cv2.GaussianBlur(content, (0, 0), 1.2), seeds) == 2).astype(np.uint8)
    return _within_rim(cv2.medianBlur(cv2.dilate(inside, np.ones((2, 2), np.uint8)), 5))
