"""Pixel operations that the forgers share. Pictures are (H, W, 3) uint8."""

import cv2
import numpy as np

from ..images.resizing import rescale


def to_bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def add_grain(pixels: np.ndarray, deviation: float, rng: np.random.Generator) -> np.ndarray:
    grain = rng.standard_normal(pixels.shape[:2], np.float32) * np.float32(deviation)
    return cv2.add(np.ascontiguousarray(pixels), cv2.merge([grain] * 3), dtype=cv2.CV_8U)


def greyed(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def smooth_field(shape: tuple[int, ...], cells: int, rng: np.random.Generator) -> np.ndarray:
    """(H, W) values from about 0 to 1 that change `cells` times across."""
    return cv2.resize(rng.random((cells, cells), np.float32), shape[1::-1], interpolation=cv2.INTER_CUBIC)


def sharpen(pixels: np.ndarray, amount: float, radius: float = 1) -> np.ndarray:
    """A negative amount softens."""
    return cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (0, 0), radius), -amount, 0)


def blend(pixels: np.ndarray, content: np.ndarray, mask: np.ndarray, feather: float) -> np.ndarray:
    """Lay `content` over `pixels` inside the mask, fading inwards over `feather` pixels."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    alpha = np.minimum(depth / max(feather, 0.9), 1)
    return cv2.blendLinear(np.ascontiguousarray(content), np.ascontiguousarray(pixels), alpha, 1 - alpha)


def seamless(pixels: np.ndarray, content: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Shift the colours of `content` smoothly, so that they meet those of `pixels` outside the mask."""
    size = [min(side, 24) for side in mask.shape[::-1]]
    outside = (~mask).astype(np.float32)[..., None]
    gap = np.concatenate([(pixels.astype(np.float32) - content) * outside, outside], 2)
    gap = cv2.resize(gap, size, interpolation=cv2.INTER_AREA)
    spread = cv2.GaussianBlur(gap, (0, 0), 1.5) + 0.02 * cv2.GaussianBlur(gap, (0, 0), 8)
    return to_bytes(content + cv2.resize(spread[..., :3] / (spread[..., 3:] + 1e-9), mask.shape[::-1]))


def resynthesise(pixels: np.ndarray, coarseness: float, rng: np.random.Generator) -> np.ndarray:
    """A quick stand-in for a generative model: the shapes stay, while grain and JPEG traces are lost."""
    height, width = pixels.shape[:2]
    small = rescale(pixels, 1 / coarseness)
    cells = max(max(small.shape) // 8, 2)
    rows, columns = np.indices(small.shape[:2], np.float32)
    across, down = (
        axis + rng.uniform(1, 2.5) * (smooth_field(small.shape, cells, rng) - 0.5) for axis in (columns, rows)
    )
    warped = cv2.remap(small, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    cleaned = cv2.bilateralFilter(warped, 3, rng.uniform(3, 25), 2)
    restored = sharpen(cv2.resize(cleaned, (width, height), interpolation=cv2.INTER_CUBIC), rng.uniform(0, 1.2))
    return add_grain(restored + rng.normal(0, 1.2, 3).astype(np.float32), rng.uniform(0, 1.5), rng)
