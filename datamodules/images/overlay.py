"""A map laid over its image."""

import cv2
import numpy as np

from .jpeg import encode
from .resizing import shrunk

HEAT, _TRUTH = (235, 40, 30), (0, 110, 255)


def redness(heatmap: np.ndarray, longest: int) -> np.ndarray:
    """Squared, or the low scores that fill most of a page would tint all of it."""
    return np.square(shrunk(heatmap, longest))


def overlay(
    pixels: np.ndarray, heatmap: np.ndarray | None, mask: np.ndarray | None = None, longest: int = 640
) -> bytes:
    """A JPEG with the map in red and the mask outlined in blue."""
    picture = shrunk(pixels, longest)
    if heatmap is not None:
        heat = 0.7 * redness(heatmap, longest)
        red = np.tile(np.array(HEAT * heat.shape[1], np.uint8), (len(heat), 1)).reshape(picture.shape)
        picture = cv2.blendLinear(red, picture, heat, 1 - heat)
    if mask is not None:
        around = cv2.dilate(shrunk(mask * np.uint8(255), longest), np.ones((3, 3), np.uint8))
        cv2.drawContours(picture, cv2.findContours(around, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, _TRUTH, 1)
    return encode(picture, 82, 0)
