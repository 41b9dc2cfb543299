"""A detector as the harness runs it."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from ....datamodules.common.errors import UserError
from ....datamodules.common.files import PathLike
from ....datamodules.common.hardware import best_device, describe_hardware
from ....datamodules.common.hashing import digest
from ....datamodules.images.page import Page
from ....zoo import load
from ....zoo.detector import Detector
from ....zoo.inference.compiling import worth_compiling
from ....zoo.prediction import Prediction
from ....zoo.weights.naming import without_paths
from ..costs import measuring
from ..journal import Entry, own_code
from .user_code import user_code


@dataclass(frozen=True)
class Running:
    """How the detectors of one benchmark run."""

    device: Any
    precision: str
    batch_size: int | None
    compile: bool | None
    images: int
    """For each process."""

    def prepare(self, model: PathLike | Detector) -> Detector:
        """A caller's own detector is copied, and keeps its precision unless another is asked for."""
        device = self.device or best_device()
        if isinstance(model, Detector):
            precision = _precision(model) if self.precision == "auto" else self.precision
            detector = copy.deepcopy(model).ready(device, precision)
        else:
            detector = load(model, device=str(device), precision=self.precision)
        detector.inference.batch_size = self.batch_size or detector.inference.batch_size
        if worth_compiling(device, images=self.images) if self.compile is None else self.compile:
            detector.inference.use_compiler(detector.network)
        return detector


def _precision(detector: Detector) -> str:
    return str(detector.inference.dtype).removeprefix("torch.")


class LiveModel:
    def __init__(self, name: str, detector: Detector) -> None:
        self.name, self.detector = name, detector
        self.weights, self.sources = detector.digest(), detector.card.sources
        self.on_gpu = detector.device.type == "cuda"
        runtime = [_precision(detector), detector.device.type, version("torch")]
        self.key = digest(
            json.dumps([self.weights, own_code(), user_code(type(detector), detector.children()), runtime]).encode()
        )

    def predict(self, pages: Sequence[Page]) -> tuple[list[Prediction], Entry]:
        """With what they cost together."""
        with measuring(self.detector.device) as spent:
            predictions = self.detector.detect_many(pages)
        if missing := [why for prediction in predictions for why in prediction.details.get("missing", ())]:
            raise UserError(f"{self.name} lacks one of its networks, so a score would not be its own. {missing[0]}")
        return predictions, spent

    def describe(self) -> dict[str, Any]:
        detector, card = self.detector, self.detector.card
        parameters = sum(parameter.numel() for parameter in detector.parameters())
        weights = {
            "detector": type(detector).__name__,
            "digest": self.weights,
            "config": {key: without_paths(value) for key, value in detector.config.items()},
            "threshold": card.threshold,
            "licence": card.licence,
            "parameters": None if self.sources and not parameters else parameters,  # `auto` loads others' networks
            "subject": detector.subject,
            "seed": (card.recipe or {}).get("seed"),
            "trained_on": [part["name"] for part in (card.training or {}).get("data", ())],
            "training_data_declared": bool(self.sources) or not parameters,
        }
        cost = {
            "hardware": describe_hardware(detector.device),
            "precision": _precision(detector),
            "compiled": bool(detector.inference.compiled),
        }
        return {"model": self.name, "weights": weights, "cost": cost}
