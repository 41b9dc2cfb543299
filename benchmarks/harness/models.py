"""What the harness scores: detectors, and predictions saved by other tools."""

import inspect
import json
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...datamodules.common.errors import UserError
from ...datamodules.common.files import PathLike
from ...datamodules.common.hardware import describe_hardware
from ...datamodules.common.hashing import digest
from ...datamodules.manifests.samples import Sample
from ...zoo import load
from ...zoo.detector import Detector
from ...zoo.weights.naming import Models, name_models, split_name, without_paths
from .saved_predictions import SavedPredictions


def _code_digests(detector: Detector) -> list[str]:
    """Ours and a plug-in's: code changes from one run to the next while its version stands still."""
    ours = [Path(__file__).parents[1], Path(inspect.getfile(Detector)).parent, Path(inspect.getfile(Sample)).parents[1]]
    files = [file for folder in ours for file in sorted(folder.rglob("*.py"))]
    own = Path(getattr(sys.modules[type(detector).__module__], "__file__", ""))  # a notebook has no file
    files += sorted(own.parent.glob("*.py")) if (own.parent / "__init__.py").exists() else [own]
    return [digest(file.read_bytes()) for file in files if file.is_file()]


class LiveModel:
    def __init__(self, name: str, detector: Detector) -> None:
        self.name, self.detector = name, detector
        self.weights = detector.digest()
        self.sources = detector.card.sources
        runtime = [str(detector.inference.dtype), detector.device.type, version("torch")]
        self.key = digest(json.dumps([self.weights, _code_digests(detector), runtime]).encode())

    def assign(self, samples: Sequence[Sample]) -> None:
        pass

    def describe(self) -> dict[str, Any]:
        detector = self.detector
        weights = {
            "detector": type(detector).__name__,
            "digest": self.weights,
            "config": {key: without_paths(value) for key, value in detector.config.items()},
            "threshold": detector.card.threshold,
            "licence": detector.card.licence,
            "parameters": sum(parameter.numel() for parameter in detector.parameters()),
            "training_data_declared": bool(self.sources) or not any(True for _ in detector.parameters()),
        }
        precision = str(detector.inference.dtype).removeprefix("torch.")
        return {
            "model": self.name,
            "weights": weights,
            "cost": {
                "hardware": describe_hardware(detector.device),
                "precision": precision,
                "compiled": bool(detector.inference.compiled),
            },
        }


class SavedModel:
    sources: Sequence[str] = ()

    def __init__(self, name: str, folder: PathLike) -> None:
        self.name, self.saved, self.key = name, SavedPredictions(Path(folder)), ""

    def assign(self, samples: Sequence[Sample]) -> None:
        self.key = self.saved.assign(samples)

    def describe(self) -> dict[str, Any]:
        weights = {
            "detector": None,
            "digest": self.key,
            "threshold": self.saved.threshold,
            "training_data_declared": False,
        }
        return {"model": self.name, "weights": weights, "cost": {}}


Scored = LiveModel | SavedModel


def gather(
    models: Models,
    predictions: Sequence[str] | Mapping[str, PathLike],
    device: Any,
    precision: str,
) -> list[Scored]:
    saved = list(predictions.items()) if isinstance(predictions, Mapping) else []
    for text in () if isinstance(predictions, Mapping) else predictions:
        if not (pair := split_name(text, os.path.exists)):
            raise UserError(f"--predictions '{text}' needs a name: NAME=DIR")
        saved.append(pair)
    named = name_models(models)
    names = Counter(name for name, _ in [*named, *saved])
    if not names:
        raise UserError("nothing to score; give --models or --predictions")
    if (repeated := names.most_common(1)[0])[1] > 1:
        raise UserError(f"two models are called '{repeated[0]}'; name them as NAME=MODEL")
    scored: list[Scored] = []
    for name, model in named:
        detector = (
            model.ready(device, precision)
            if isinstance(model, Detector)
            else load(model, device=device, precision=precision)
        )
        scored.append(LiveModel(name, detector))
    return scored + [SavedModel(name, folder) for name, folder in saved]
