"""What a panel's networks say together."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from ...datamodules.images.page import Page
from ...datamodules.images.resizing import reduced
from ..prediction import PIXEL_THRESHOLD, Prediction
from ..training.calibration import shifted
from .panels import Panel

_MOST_PIXELS = {"vit-lora": 200_000}  # as in the photographs that it learned from
_MOST_FOR_OTHERS = 1_500_000


@dataclass(frozen=True)
class Reading:
    heatmap: np.ndarray
    margin: float
    """The mean log odds of their page scores, above each one's own threshold, and what area adds."""


def as_network_sees(page: Page, subject: str, network: str) -> Page:
    """A camera's full size would take minutes, and shows objects far larger than the networks have met."""
    return page if subject == "documents" else reduced(page, _MOST_PIXELS.get(network, _MOST_FOR_OTHERS))


def _log_odds(score: float) -> float:
    return math.log((score + 1e-6) / (1 - score + 1e-6))


def read_together(panel: Panel, found: Mapping[str, Prediction], shape: tuple[int, int]) -> Reading:
    """`found` has the predictions of some or all of the panel's networks."""
    total = sum(panel.networks[name] for name in found)
    heatmap, margin = np.zeros(shape, np.float32), 0.0
    for name, prediction in found.items():
        assert prediction.heatmap is not None
        share = panel.networks[name] / total
        cv2.scaleAdd(cv2.resize(prediction.heatmap, shape[::-1]), share, heatmap, heatmap)
        margin += share * (_log_odds(prediction.score) - _log_odds(prediction.threshold))
    if panel.cut != PIXEL_THRESHOLD:
        heatmap = shifted(heatmap, math.log((1 - panel.cut) / panel.cut))
    if panel.area_weight:  # on a document, a high score with no region to show for it is mostly a false alarm
        areas = cv2.connectedComponentsWithStats((heatmap > PIXEL_THRESHOLD).view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        margin += panel.area_weight * math.log1p(areas.max(initial=0))
    return Reading(heatmap.clip(0, 1, out=heatmap), margin)
