"""Double quantization, after Lin et al. (2009) and Bianchi and Piva (2012).

A JPEG saved twice on one grid has gaps in the histogram of each coefficient. Pasted or repainted blocks
were quantized once, so their coefficients fall into those gaps.
"""

import cv2
import numpy as np
import torch

from ...datamodules.images.coefficients import require_jpegio, stored_coefficients
from ...datamodules.images.dct import quantized_dct
from ...datamodules.images.page import Page, cut
from .training_free import TrainingFree

_FREQUENCIES = [8 * u + v for u in range(6) for v in range(6 - u)][1:]  # the 20 lowest, without the mean
_BINS = 64
_PRIOR_LOG_ODDS = -3.0


def _histograms(magnitudes: np.ndarray) -> np.ndarray:
    """(frequencies, bins) counts, from (..., frequencies) values below _BINS."""
    keys = magnitudes + _BINS * np.arange(len(_FREQUENCIES))
    return np.bincount(keys.ravel(), minlength=_BINS * len(_FREQUENCIES)).reshape(-1, _BINS)


def _single_compression_histograms(page: Page) -> np.ndarray:
    """Blocks taken half a block off the grid show the same picture without the earlier quantization."""
    top, left = ((start + 4) % 8 for start in page.grid)
    bottom, right = top + (page.shape[0] - top) // 8 * 8, left + (page.shape[1] - left) // 8 * 8
    counts = np.zeros((len(_FREQUENCIES), _BINS), int)
    for row in range(top, bottom, 256):
        strip = torch.from_numpy(page.pixels[row : min(row + 256, bottom), left:right].copy())
        magnitudes = quantized_dct(strip[None], torch.from_numpy(page.table)[None])[..., _FREQUENCIES]
        counts += _histograms(magnitudes.clamp(max=_BINS - 1).int().numpy())
    return counts


class DoubleQuantization(TrainingFree):
    def __init__(self) -> None:
        super().__init__()
        require_jpegio()

    def heatmap(self, page: Page) -> np.ndarray:
        blocks = stored_coefficients(page) if min(page.shape) >= 16 else None
        if blocks is None:  # no JPEG, so no evidence
            return np.zeros(page.shape, np.float32)
        magnitudes = blocks.reshape(*blocks.shape[:2], 64)[..., _FREQUENCIES].clip(max=_BINS - 1)
        # Zero is left out: it says that a block is flat, not how often it was quantized.
        once, seen = (counts[:, 1:] + 5.0 for counts in (_single_compression_histograms(page), _histograms(magnitudes)))
        ratios = np.log(once / once.sum(1, keepdims=True) / (seen / seen.sum(1, keepdims=True)))
        evidence = np.pad(ratios.clip(-1, 3), ((0, 0), (1, 0))).astype(np.float32)
        log_odds = cv2.blur(evidence[np.arange(len(_FREQUENCIES)), magnitudes].sum(2), (3, 3)) + _PRIOR_LOG_ODDS
        per_pixel = (1 / (1 + np.exp(-log_odds))).repeat(8, 0).repeat(8, 1)
        top, left = (-start % 8 for start in page.grid)
        return np.ascontiguousarray(cut(per_pixel, (left, top, left + page.shape[1], top + page.shape[0])))
