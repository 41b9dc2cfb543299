"""How alike two views of the same size are, pixel by pixel."""

import cv2
import numpy as np

WINDOW = 7
_ROUNDING = 0.02  # what rounding to bytes leaves in the squared difference of details
_MOST_PER_PIXEL = 20


def cosine_waves(side: int) -> np.ndarray:
    """The orthonormal DCT, a wave in each row."""
    waves = np.cos(np.outer(np.arange(side), np.arange(side) + 0.5) * np.pi / side)
    return (waves / np.linalg.norm(waves, axis=1, keepdims=True)).astype(np.float32)


def local_mean(values: np.ndarray, side: int = WINDOW) -> np.ndarray:
    return cv2.blur(values, (side, side))


def detail_of(grey: np.ndarray) -> np.ndarray:
    """Noise, texture and edges: what a blur removes."""
    values = grey.astype(np.float32)
    return cv2.subtract(values, cv2.GaussianBlur(values, (7, 7), 1.5))


def softened(detail: np.ndarray) -> np.ndarray:
    """Without the finest band, which a later JPEG or an interpolation changes most."""
    return cv2.GaussianBlur(detail, (3, 3), 0.7)


def energy_and_difference(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two are equal for unrelated details."""
    return local_mean(one * one + other * other), local_mean((one - other) ** 2) + _ROUNDING


def _least_slope(detail: np.ndarray) -> np.ndarray:
    """The squared change from a step of one pixel, in the direction of least change."""
    across, down = (cv2.Sobel(detail, -1, x, 1 - x, ksize=1, scale=0.5) for x in (1, 0))
    xx, yy, xy = (local_mean(product) for product in (across * across, down * down, across * down))
    return (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)


def evidence(detail: np.ndarray, difference: np.ndarray, natural: np.ndarray, area: np.ndarray) -> float:
    """How far the difference lies below a natural one, as a sum of logarithms over an area.

    A ruled line or an edge matches itself anywhere along its length, so it counts for nothing.
    """
    ratios = np.minimum(natural, _least_slope(detail))[area] / difference[area]
    return float(np.log(ratios.clip(1, _MOST_PER_PIXEL)).sum())


def component_at(mask: np.ndarray, x: int, y: int, reach: int = 4) -> np.ndarray:
    """The connected area that covers most of the surroundings of a point."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    near = labels[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
    return labels == np.bincount(near[near > 0]).argmax() if near.any() else np.zeros_like(mask)


def grown(mask: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)
