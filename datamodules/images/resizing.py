"""One way to resize: by area when shrinking, so that no detail aliases."""

import cv2
import numpy as np
from PIL import Image

from .page import Page


def resized(array: np.ndarray, shape: int | tuple[int, ...], growing: int = cv2.INTER_LINEAR) -> np.ndarray:
    """To (H, W), or to a square of one side."""
    height, width = (shape, shape) if isinstance(shape, int) else shape[:2]
    shrinking = array.shape[0] > height and array.shape[1] > width
    return cv2.resize(array, (width, height), interpolation=cv2.INTER_AREA if shrinking else growing)


def rescale(array: np.ndarray, scale: float) -> np.ndarray:
    return resized(array, tuple(max(round(side * scale), 1) for side in array.shape[:2]), cv2.INTER_CUBIC)


def shrunk(array: np.ndarray, longest: int) -> np.ndarray:
    """A copy, with no side above `longest`."""
    return rescale(array, min(longest / max(array.shape[:2]), 1))


def reduced(page: Page, pixels: float) -> Page:
    """With about that many pixels at most. One that is only a little larger keeps its own, and so its traces."""
    scale = (pixels / (page.shape[0] * page.shape[1])) ** 0.5
    return page if scale > 0.85 else Page(rescale(page.pixels, scale))


def resize_mask(mask: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.array(Image.fromarray(mask).resize(shape[::-1], Image.Resampling.NEAREST))
