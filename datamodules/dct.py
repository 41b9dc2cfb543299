"""Quantized DCT coefficients of luma, computed from pixels on any device."""

import functools

import numpy as np
import torch
from torch import Tensor


@functools.cache
def _basis() -> np.ndarray:
    """The orthonormal 8x8 DCT-II as one (64, 64) matrix."""
    frequency, position = np.ogrid[:8, :8]
    line = np.cos(np.pi * frequency * (position + 0.5) / 8) * np.where(frequency, 0.5, 8**-0.5)
    return np.kron(line, line).T.astype(np.float32)


def luma(pixels: Tensor) -> Tensor:
    """(N, H, W, 3) in 0..255 to (N, H, W), rounded as Pillow and libjpeg round it."""
    # Exact in float32: every partial sum is a whole number of 65536ths below 256. One matrix serves a run
    # of 8 pixels, because a product with a single column is many times slower.
    weights = np.kron(np.eye(8), np.array([[19595], [38470], [7471]]) / 65536).astype(np.float32)
    runs = pixels.reshape(-1, 24).float() @ torch.from_numpy(weights).to(pixels.device)
    return runs.add_(0.5).floor_().view(pixels.shape[:3])


def quantized_dct(pixels: Tensor, table: Tensor) -> Tensor:
    """Coefficient magnitudes, (N, H/8, W/8, 64) float32, for (N, H, W, 3) pixels and (N, 8, 8) tables."""
    count, height, width = pixels.shape[:3]
    with torch.autocast(pixels.device.type, enabled=False):
        blocks = luma(pixels).sub_(128).view(count, height // 8, 8, width // 8, 8).transpose(2, 3)
        spectrum = blocks.reshape(count, height // 8, width // 8, 64) @ torch.from_numpy(_basis()).to(pixels.device)
        return spectrum.div_(table.reshape(count, 1, 1, 64)).round_().abs_()
