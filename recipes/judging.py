"""What `predict` and `serve` share: their detectors, and answers that are safe to pass on."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..datamodules.common.errors import UserError
from ..datamodules.common.files import PathLike
from ..datamodules.images.page import Page
from ..zoo import load
from ..zoo.detector import Detector
from ..zoo.prediction import Prediction
from ..zoo.weights.naming import Models, name_models


def _ready(model: PathLike | Detector, device: str | None, precision: str | None, batch_size: int | None) -> Detector:
    if not isinstance(model, Detector):
        model = load(model, device=device, precision=precision or "auto")
    elif device or precision or batch_size:
        own_precision = str(model.inference.dtype).removeprefix("torch.")
        model = copy.deepcopy(model).ready(device or model.device, precision or own_precision)
    model.inference.batch_size = batch_size or model.inference.batch_size
    return model


def load_models(
    models: Models, device: str | None = None, precision: str | None = None, batch_size: int | None = None
) -> dict[str, Detector]:
    """By name, in the order given. A caller's detector keeps its settings: other ones go to a copy."""
    named: dict[str, PathLike | Detector] = {}
    for name, model in name_models(models):
        if named.setdefault(name, model) != model:
            raise UserError(f"two models are called '{name}'; name them as NAME=MODEL, or in Python with a dict")
    if not named:
        raise UserError("give at least one model")
    return {name: _ready(model, device, precision, batch_size) for name, model in named.items()}


def _checked(found: Prediction) -> Prediction:
    """No comparison holds for NaN, so a broken model would otherwise find no evidence on any page."""
    if math.isfinite(found.score + found.threshold) and (found.heatmap is None or np.isfinite(found.heatmap).all()):
        return found
    reason = "The detector's answer is not a number, so its weights may be broken."
    return Prediction(found.score, threshold=found.threshold, notes=found.notes, obstacle=reason)


def judge_page(detectors: Mapping[str, Detector], page: Page) -> dict[str, Prediction]:
    return {name: _checked(detector.detect(page)) for name, detector in detectors.items()}


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(found: Prediction) -> dict[str, Any]:
    """All but the map. JSON has no NaN, so that becomes null."""
    return _finite(found.summary() | {"close": found.close})
