"""What lands on authentic paper and must not raise an alarm: stamps, handwriting, highlighter and folds."""

import cv2
import numpy as np

from ..forger import pick
from ..painting import smooth_field, to_bytes
from . import text

_INKS = ((200, 40, 50), (40, 50, 170), (110, 50, 150), (30, 30, 40), (20, 110, 70))
_MARKERS = ((255, 240, 90), (255, 170, 200))
Mark = tuple[np.ndarray, tuple[int, ...]]
"""How much of the ink reaches each pixel, from 0 to 255, and its colour."""


def _spot(layer: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    return int(rng.integers(layer.shape[1])), int(rng.integers(layer.shape[0]))


def _stamp(layer: np.ndarray, rng: np.random.Generator) -> Mark:
    x, y = _spot(layer, rng)
    radius, pen = int(rng.integers(35, 110)), int(rng.integers(1, 4))
    if rng.random() < 0.5:
        cv2.ellipse(layer, (x, y), (radius, int(radius * rng.uniform(0.6, 1))), 0, 0, 360, 255, pen, cv2.LINE_AA)
    else:
        cv2.rectangle(layer, (x - radius, y - radius // 2), (x + radius, y + radius // 2), 255, pen)
    start, words = (x - int(0.8 * radius), y + radius // 6), text.any_word(rng, 6)
    cv2.putText(layer, words, start, int(rng.integers(5)), radius / 75, 255, pen, cv2.LINE_AA)
    turned = cv2.warpAffine(layer, cv2.getRotationMatrix2D((x, y), rng.normal(0, 18), 1), layer.shape[::-1])
    return turned * smooth_field(layer.shape, 40, rng).clip(0.2, 1), pick(rng, _INKS)


def _handwriting(layer: np.ndarray, rng: np.random.Generator) -> Mark:
    for _ in range(rng.integers(1, 4)):
        size, turns = rng.uniform(5, 22), int(rng.integers(5, 26))
        path = rng.normal(0, [0.5 * size, size], (turns, 2)) + np.arange(turns)[:, None] * [0.4 * size, rng.normal()]
        curve = cv2.resize(path, (2, 8 * turns), interpolation=cv2.INTER_CUBIC) + rng.random(2) * layer.shape[::-1]
        cv2.polylines(layer, [(16 * curve).astype(np.int32)], False, 255, int(rng.integers(1, 3)), cv2.LINE_AA, 4)
    return layer * rng.uniform(0.6, 1), pick(rng, _INKS)


def _highlighter(layer: np.ndarray, rng: np.random.Generator) -> Mark:
    x, y = _spot(layer, rng)
    cv2.line(layer, (x - 80, y), (x + 80, y + int(rng.normal(0, 5))), 255, int(rng.integers(12, 34)))
    return layer * smooth_field(layer.shape, 20, rng).clip(0.5, 1), pick(rng, _MARKERS)


def _fold(layer: np.ndarray, rng: np.random.Generator) -> Mark:
    rows, columns = np.arange(layer.shape[0], dtype="f")[:, None], np.arange(layer.shape[1], dtype="f")
    angle = pick(rng, (0, np.pi / 2)) + rng.normal(0, 0.15)
    distance = (rows - rng.integers(len(rows))) * np.cos(angle) + (columns - rng.integers(columns.size)) * np.sin(angle)
    shadow = np.exp(-np.abs(distance) / np.where(distance > 0, rng.uniform(3, 40), rng.uniform(0.7, 2)))
    return shadow * rng.uniform(20, 80), (60, 60, 60)


_MARKS = (_stamp, _stamp, _handwriting, _handwriting, _highlighter, _fold)


def add_mark(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    amount, colour = pick(rng, _MARKS)(np.zeros(pixels.shape[:2], np.uint8), rng)
    soaked = cv2.GaussianBlur(amount.astype(np.float32), (0, 0), rng.uniform(0.4, 1))
    return cv2.multiply(pixels, cv2.merge([to_bytes(255 - soaked * (1 - c / 255)) for c in colour]), scale=1 / 255)
