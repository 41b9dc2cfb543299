"""Finding printed words without OCR."""

import cv2
import numpy as np


def ink(pixels: np.ndarray) -> np.ndarray:
    """(H, W) uint8, 1 where a pixel is clearly darker than the paper around it."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return cv2.adaptiveThreshold(grey, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 31, 18)


def _blobs(marks: np.ndarray, gap: tuple[int, int]) -> np.ndarray:
    joined = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, np.ones(gap, np.uint8))
    outlines, _ = cv2.findContours(joined, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # Outer outlines run anticlockwise; the others are holes, such as table cells.
    boxes = [cv2.boundingRect(line) for line in outlines if len(line) > 4 and cv2.contourArea(line, True) < 0]
    return np.array(boxes, int).reshape(-1, 4)


def find_words(marks: np.ndarray) -> np.ndarray:
    """(N, 4) boxes of left, top, right, bottom, in the output of `ink`."""
    heights = _blobs(marks, (3, 3))[:, 3]
    heights = heights[(heights >= 6) & (heights <= 150)]
    if len(heights) < 3:
        return np.zeros((0, 4), int)
    letter = np.median(heights)
    left, top, width, height = _blobs(marks, (3, int(0.4 * letter) | 1)).T
    wordlike = (height > 0.7 * letter) & (height < 2.2 * letter) & (width > 0.45 * height) & (width < 10 * height)
    return np.stack([left, top, left + width, top + height], 1)[wordlike]


def characters_in(word: np.ndarray, marks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The box of one to three of a word's characters. Where they touch, a character is a slice of usual width."""
    left, top, right, bottom = word
    inked = np.pad(marks[top:bottom, left:right].any(0), 1).astype(np.int8)
    starts, ends = (left + np.flatnonzero(np.diff(inked) == step) for step in (1, -1))
    if len(starts) < 2:
        starts = np.arange(left, right, max(int(0.65 * (bottom - top)), 3))
        ends = np.append(starts[1:], right)
    first = rng.integers(len(starts))
    return np.array([starts[first], top, ends[min(first + rng.choice([0, 0, 1, 2]), len(ends) - 1)], bottom])


def line_through(word: np.ndarray, words: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The box of a word and of some that follow it on its line."""
    height = word[3] - word[1]
    level = (np.abs(words[:, 1::2] - word[1::2]) < 0.4 * height).all(1)
    line = words[level & (words[:, 0] >= word[0]) & (words[:, 0] <= word[2] + rng.uniform(2, 8) * height)]
    return np.concatenate([line[:, :2].min(0), line[:, 2:].max(0)])
