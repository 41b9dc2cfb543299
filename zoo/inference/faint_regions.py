"""Dropping the regions of a map that are nowhere sure.

A page has thousands of words, and a few always look a little edited. One threshold high enough to lose
them would also eat the rims of the true edits.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from ..prediction import JUST_BELOW, PIXEL_THRESHOLD
from ..training.calibration import OFFSETS, best_of

_OFFSETS = OFFSETS[::2]
_MARGINS = np.arange(0, 4.1, 0.125)
_NEARLY_AS_GOOD = 0.98
_CELL_CENTRES = np.s_[2::4, 2::4]  # the network's logits are at stride 4


def _regions(heatmap: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat indices of the pixels above the threshold, the region of each, and each region's peak."""
    above = heatmap > threshold
    count, labels = cv2.connectedComponents(above.view(np.uint8))
    pixels = np.flatnonzero(above)
    regions, peaks = labels.ravel()[pixels], np.zeros(count, heatmap.dtype)
    np.maximum.at(peaks, regions, heatmap.ravel()[pixels])
    return pixels, regions, peaks


def drop_faint_regions(heatmap: np.ndarray, least_peak: float) -> None:
    """Lower, in place, each connected region that never rises above `least_peak`."""
    if least_peak > PIXEL_THRESHOLD:
        pixels, regions, peaks = _regions(heatmap, PIXEL_THRESHOLD)
        heatmap.flat[pixels[peaks[regions] <= least_peak]] = JUST_BELOW


def best_offset_and_peak(maps: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """The shift of the logits that gives (map, mask) pairs their best mean F1, and the `least_peak` after it.

    F1 hardly tells a low peak from a high one, while authentic pages do. So the highest that is nearly as good wins.
    """
    from scipy.special import expit

    totals = np.zeros((len(_OFFSETS), len(_MARGINS)))
    for whole_map, whole_mask in maps:
        heatmap, mask = whole_map[_CELL_CENTRES].copy(), whole_mask[_CELL_CENTRES].ravel()
        for row, offset in enumerate(_OFFSETS if mask.any() else ()):
            pixels, regions, peaks = _regions(heatmap, expit(-offset))
            found, hits = (np.bincount(regions, weights, len(peaks)) for weights in (None, mask[pixels]))
            kept = peaks > expit(_MARGINS - offset)[:, None]
            totals[row] += 2 * (kept @ hits) / (kept @ found + np.count_nonzero(mask))
    shift, _ = best_of(totals, _OFFSETS, _MARGINS)
    (at_shift,) = totals[shift == _OFFSETS]
    margin = _MARGINS[at_shift > _NEARLY_AS_GOOD * at_shift.max()].max(initial=0)
    return shift, float(expit(margin))
