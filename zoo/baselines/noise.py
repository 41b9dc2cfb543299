"""The noise-level test, after Mahdian and Saic (2009).

The median size of a block's finest wavelet details gives its noise. Print and texture raise that figure, but only
an edit takes it far below that of the blocks around, so only such areas are marked.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ...datamodules.images.page import Page
from ..prediction import Finding, Prediction, score_of
from .training_free import TrainingFree

_BLOCK = 8
_SURROUNDINGS = 31  # blocks
_LEAST_NOISE = 0.4  # in grey levels; below it, rounding and JPEG leave blocks flat
_CHANCE = 16.0
_MOST_FINDINGS = 20


def noise_levels(grey: np.ndarray) -> np.ndarray:
    """The standard deviation of the noise in each block, from the three detail bands of a Haar transform."""
    rows, columns = (side // _BLOCK for side in grey.shape)
    cells = grey[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK // 2, 2, columns, _BLOCK // 2, 2)
    a, b, c, d = (cells[:, :, y, :, :, x].swapaxes(1, 2).astype(np.int16) for y in (0, 1) for x in (0, 1))
    bands = np.stack([a + b - c - d, a - b + c - d, a - b - c + d], 2).reshape(rows, columns, -1)
    sizes = np.sort(np.abs(bands), axis=2)
    # Details are whole numbers, so the mean of the middle half stands in for the median.
    return sizes[..., sizes.shape[2] // 4 : -sizes.shape[2] // 4].mean(2, dtype=np.float32) / (2 * 0.6745)


def find_smooth_areas(page: Page) -> Prediction:
    heatmap = np.zeros(page.shape, np.float32)
    if min(page.shape) < 4 * _BLOCK:
        return Prediction(0.0, heatmap)
    grey = cv2.cvtColor(np.ascontiguousarray(page.pixels), cv2.COLOR_RGB2GRAY)
    noise = noise_levels(grey)
    light = cv2.resize(grey[: len(noise) * _BLOCK, : noise.shape[1] * _BLOCK], noise.shape[::-1], None, 0, 0, 3)
    usual = cv2.medianBlur(cv2.convertScaleAbs(noise, alpha=32), _SURROUNDINGS) / np.float32(32)
    usual = np.minimum(usual, np.quantile(noise, 0.4))
    # Noise is lost where light is clipped, and is other in ink than on paper.
    comparable = (light > 24) & (light < 246) & (cv2.absdiff(light, cv2.medianBlur(light, _SURROUNDINGS)) < 40)
    smooth = comparable & (usual > _LEAST_NOISE) & (noise < 0.3 * usual)
    # Where many blocks are that smooth, it is the camera's or the compression's doing.
    stray = np.count_nonzero(smooth)
    solid = cv2.morphologyEx(smooth.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8), anchor=(0, 0))
    solid = np.roll(solid, (1, 1), (0, 1))  # an even kernel moves the result
    near = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(near)
    stray -= np.count_nonzero(smooth & cv2.dilate(near, np.ones((5, 5), np.uint8)).view(bool))
    strengths = np.bincount(labels[solid > 0], minlength=len(stats)) / (_CHANCE * (1 + 500 * stray / smooth.size))
    findings = []
    for label in np.argsort(-strengths, kind="stable")[: min(np.count_nonzero(strengths > 1), _MOST_FINDINGS)]:
        x, y, width, height = stats[label, :4].tolist()
        left, top, right, bottom = (edge * _BLOCK for edge in (x, y, x + width, y + height))
        mask = (labels[y : y + height, x : x + width] == label).repeat(_BLOCK, 0).repeat(_BLOCK, 1)
        heatmap[top:bottom, left:right][mask] = score = score_of(strengths[label])
        text = "This area lacks the noise of its surroundings, as if it had been painted over or smoothed."
        findings.append(Finding("smooth", text, (left, top, right, bottom), score))
    return Prediction(score_of(strengths.max()), heatmap, findings=findings)


class NoiseLevels(TrainingFree):
    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [find_smooth_areas(page) for page in pages]
