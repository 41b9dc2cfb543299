"""Averaging the logits of two maps, which unlike a maximum lets either branch veto the other's false alarms."""

from collections.abc import Iterable

import cv2
import numpy as np

from ..training.calibration import best_map_offsets, shifted

_SHARES = (0.2, 0.35, 0.5, 0.65)


def _logits(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(1e-6, 1 - 1e-6)
    return cv2.log(cv2.divide(clipped, 1 - clipped))


def averaged(segmented: np.ndarray, heatmap: np.ndarray, share: float, offset: float) -> np.ndarray:
    """`share` is the heatmap's."""
    return 1 / (1 + cv2.exp(cv2.addWeighted(_logits(segmented), share - 1, _logits(heatmap), -share, -offset)))


def best_averaging(pages: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> tuple[float, float, float, float]:
    """From (segmented, heatmap, mask): the offset of each branch alone, then the share and offset of their average."""
    kept = [[array[1::4, 1::4].copy() for array in arrays] for arrays in pages]
    alone = [best_map_offsets(([arrays[branch]], arrays[2]) for arrays in kept)[0] for branch in (0, 1)]

    def tried(share: float) -> tuple[float, float, float]:
        maps = [
            (averaged(shifted(one, alone[0]), shifted(other, alone[1]), share, 0), mask) for one, other, mask in kept
        ]
        (offset,) = best_map_offsets(([both], mask) for both, mask in maps)
        marked = [(shifted(both, offset) > 0.5, mask) for both, mask in maps]
        return sum((found & mask).sum() / max(found.sum() + mask.sum(), 1) for found, mask in marked), share, offset

    return alone[0], alone[1], *max(map(tried, _SHARES))[1:]
