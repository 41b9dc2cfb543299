"""What the templates show of a page."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...datamodules.common.markup import data_uri, templates
from ...datamodules.images.jpeg import encode
from ...datamodules.images.overlay import HEAT, redness
from ...datamodules.images.page import Page, cut
from ...datamodules.images.resizing import shrunk
from ...zoo.prediction import Finding, Prediction, Region

_LONGEST_SIDE = 1600
_LEVELS = 16


@dataclass(frozen=True)
class Answer:
    """One model's answer."""

    model: str
    prediction: Prediction
    """Without its map, which would hold a page's worth of memory."""
    regions: list[Region]
    layer: str | None
    """The map, or else the findings' scores, as a red picture that is clear where they are low."""


@dataclass(frozen=True)
class Evidence:
    title: str
    width: int
    height: int
    picture: str
    findings: list[Answer]


def _box_map(findings: Sequence[Finding], shape: tuple[int, int]) -> np.ndarray:
    """Each pixel takes the mean score of the findings that hold it."""
    scale = min(400 / max(shape), 1)
    totals = np.zeros((*(max(round(side * scale), 1) for side in shape), 2), np.float32)
    for box, score in ((finding.box, finding.score) for finding in findings):
        left, top, right, bottom = (round(edge * scale) for edge in np.clip(box, 0, shape[::-1] * 2))
        cut(totals, (left, top, right, bottom))[:] += (score, 1)
    return totals[..., 0] / np.maximum(totals[..., 1], 1)


def _layer(prediction: Prediction, shape: tuple[int, int]) -> str | None:
    values = prediction.heatmap
    if values is None and prediction.findings:
        values = _box_map(prediction.findings, shape)
    if values is None:
        return None
    levels = Image.fromarray(np.rint(redness(values, _LONGEST_SIDE) * (_LEVELS - 1)).astype(np.uint8))
    levels.putpalette(bytes(HEAT) * _LEVELS)
    content = io.BytesIO()
    levels.save(content, "PNG", transparency=np.linspace(0, 255, _LEVELS).astype(np.uint8).tobytes())
    return data_uri(content.getvalue(), "image/png")


def describe_page(title: str, page: Page, predictions: Mapping[str, Prediction]) -> Evidence:
    findings = [
        Answer(
            model,
            Prediction(found.score, None, found.threshold, found.details),
            found.regions,
            _layer(found, page.shape),
        )
        for model, found in predictions.items()
    ]
    picture = data_uri(encode(shrunk(page.pixels, _LONGEST_SIDE), 85), "image/jpeg")
    return Evidence(title, page.shape[1], page.shape[0], picture, findings)


def render(template: str, **values: Any) -> str:
    return templates(Path(__file__).parent / "templates").get_template(template).render(**values)
