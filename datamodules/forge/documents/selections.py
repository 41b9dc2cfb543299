"""The outlines with which people select what they change."""

import cv2
import numpy as np

from ..painting import smooth_field


def selection(shape: tuple[int, ...], margin: int, rng: np.random.Generator) -> np.ndarray:
    """(H, W) bool: a rectangle, a lasso or a brush's stroke around what lies `margin` pixels inside."""
    chance, whole = rng.random(), np.ones(shape[:2], np.uint8)
    if chance < 0.6 or margin < 3:
        return whole.view(bool)
    if chance < 0.8:
        depth = cv2.distanceTransform(np.pad(whole, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
        return depth > margin * smooth_field(shape, max(shape[1] // shape[0], 2) + 2, rng)
    radius = min(min(shape[:2]) // 2, 3 * margin)
    core = np.pad(np.zeros(np.subtract(shape[:2], 2 * radius - 2), np.uint8), radius - 1, constant_values=1)
    return cv2.distanceTransform(core, cv2.DIST_L2, 3) < radius
