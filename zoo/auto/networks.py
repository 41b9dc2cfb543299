"""What a panel's networks say together."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import logit

from ...datamodules.images.page import Page
from ..prediction import PIXEL_THRESHOLD, Prediction
from .panels import Panel

_LARGEST_PHOTOGRAPH, _REDUCED_PHOTOGRAPH = 2_200_000, 1_000_000


@dataclass(frozen=True)
class Reading:
    heatmap: np.ndarray
    margin: float


def as_networks_see(page: Page, subject: str) -> Page:
    """A camera's full size would take minutes, and shows objects far larger than the networks have met."""
    pixels = page.shape[0] * page.shape[1]
    if subject == "documents" or pixels <= _LARGEST_PHOTOGRAPH:
        return page
    size = [max(round(side * (_REDUCED_PHOTOGRAPH / pixels) ** 0.5), 1) for side in page.shape[::-1]]
    return Page(cv2.resize(page.pixels, size, interpolation=cv2.INTER_AREA))


def _log_odds(score: float) -> float:
    return float(logit(np.clip(score, 1e-6, 1 - 1e-6)))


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
        heatmap /= heatmap + panel.cut / (1 - panel.cut) * (1 - heatmap)
    areas = cv2.connectedComponentsWithStats((heatmap > PIXEL_THRESHOLD).view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return Reading(heatmap.clip(0, 1, out=heatmap), margin + panel.area_weight * float(np.log1p(areas.max(initial=0))))
