"""What the templates show of a page."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...benchmarks.overlay import HEAT, data_uri, redness, shrunk
from ...datamodules.jpeg import encode
from ...datamodules.page import Page, cut
from ...zoo.prediction import Prediction, Region

_LONGEST_SIDE = 1600
_LEVELS = 16


@dataclass(frozen=True)
class Finding:
    """One model's answer."""

    model: str
    prediction: Prediction
    """Without its map, which would hold a page's worth of memory."""
    regions: list[Region]
    layer: str | None
    """The map, or else the tile scores, as a red picture that is clear where they are low."""


@dataclass(frozen=True)
class Evidence:
    title: str
    width: int
    height: int
    picture: str
    findings: list[Finding]


def _tile_map(tiles: list[list[float]], shape: tuple[int, int]) -> np.ndarray:
    """Each pixel takes the mean score of the tiles that hold it."""
    scale = min(400 / max(shape), 1)
    totals = np.zeros((*(max(round(side * scale), 1) for side in shape), 2), np.float32)
    for *box, score in tiles:
        left, top, right, bottom = (round(edge * scale) for edge in np.clip(box, 0, shape[::-1] * 2))
        cut(totals, (left, top, right, bottom))[:] += (score, 1)
    return totals[..., 0] / np.maximum(totals[..., 1], 1)


def _layer(prediction: Prediction, shape: tuple[int, int]) -> str | None:
    values = prediction.heatmap
    if values is None and "tiles" in prediction.details:
        values = _tile_map(prediction.details["tiles"], shape)
    if values is None:
        return None
    levels = Image.fromarray(np.rint(redness(values, _LONGEST_SIDE) * (_LEVELS - 1)).astype(np.uint8))
    levels.putpalette(bytes(HEAT) * _LEVELS)
    content = io.BytesIO()
    levels.save(content, "PNG", transparency=np.linspace(0, 255, _LEVELS).astype(np.uint8).tobytes())
    return data_uri(content.getvalue(), "image/png")


def describe_page(title: str, page: Page, predictions: Mapping[str, Prediction]) -> Evidence:
    findings = [
        Finding(
            model,
            Prediction(found.score, None, found.threshold, found.details),
            found.regions,
            _layer(found, page.shape),
        )
        for model, found in predictions.items()
    ]
    picture = data_uri(encode(shrunk(page.pixels, _LONGEST_SIDE), 85), "image/jpeg")
    return Evidence(title, page.shape[1], page.shape[0], picture, findings)
