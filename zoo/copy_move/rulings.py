"""The lines of tables and forms, which match each other wherever they run."""

import cv2
import numpy as np

_STRIDE = 4  # along a line
_REACH = 5  # to either side of it


def _level_lines(ridges: np.ndarray, length: int) -> np.ndarray:
    """`ridges` is 255 where a pixel is darker than those above and below it."""
    tilted = cv2.dilate(ridges, np.ones((3, 1), np.uint8))
    centres = cv2.blur(tilted, (length, 1)) > 0.92 * 255
    return cv2.dilate(centres.view(np.uint8), np.ones((2 * _REACH - 1, length), np.uint8))


def find_rulings(grey: np.ndarray) -> np.ndarray:
    """A mask of what lies on or beside a long, thin line that is about level or upright."""
    ruled, length = np.zeros(grey.shape, bool), max(min(grey.shape) // 10, 64) // _STRIDE | 1
    for picture, mask in ((grey, ruled), (grey.T, ruled.T)):
        columns = np.ascontiguousarray(picture[:, ::_STRIDE])
        depth = cv2.morphologyEx(columns, cv2.MORPH_BLACKHAT, np.ones((9, 1), np.uint8))
        lines = _level_lines((depth > 20) * np.uint8(255), length)
        rows = np.flatnonzero(lines.any(1))
        mask[rows] |= np.repeat(lines[rows].view(bool), _STRIDE, 1)[:, : len(picture.T)]
    return ruled
