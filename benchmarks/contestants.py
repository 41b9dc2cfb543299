"""What the harness scores: detectors, and predictions saved by other tools."""

import inspect
import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..datamodules.cache import digest
from ..datamodules.errors import UserError
from ..datamodules.files import PathLike
from ..datamodules.hardware import describe_hardware
from ..datamodules.samples import Sample
from ..zoo import load
from ..zoo.detector import Detector
from ..zoo.loading import split_options
from .outside import SavedPredictions

Models = Sequence[PathLike | Detector] | Mapping[str, PathLike | Detector]


def _without_paths(value: Any) -> Any:
    local = isinstance(value, str) and (os.path.isabs(value) or (os.sep in value and os.path.exists(value)))
    return Path(value).name if local else value


def _code_digests(detector: Detector) -> list[str]:
    """Ours and a plug-in's: code changes from one run to the next while its version stands still."""
    ours = [Path(inspect.getfile(part)).parent for part in (Sample, Detector, SavedPredictions)]
    files = [file for folder in ours for file in sorted(folder.rglob("*.py"))]
    own = Path(getattr(sys.modules[type(detector).__module__], "__file__", ""))  # a notebook has no file
    files += sorted(own.parent.glob("*.py")) if (own.parent / "__init__.py").exists() else [own]
    return [digest(file.read_bytes()) for file in files if file.is_file()]


class Model:
    def __init__(self, name: str, detector: Detector) -> None:
        self.name, self.detector = name, detector
        self.weights = detector.digest()
        self.sources = detector.card.sources
        runtime = [str(detector.inference_dtype), detector.device.type, version("torch")]
        self.key = digest(json.dumps([self.weights, _code_digests(detector), runtime]).encode())

    def assign(self, samples: Sequence[Sample]) -> None:
        pass

    def describe(self) -> dict[str, Any]:
        detector = self.detector
        weights = {
            "detector": type(detector).__name__,
            "digest": self.weights,
            "config": {key: _without_paths(value) for key, value in detector.config.items()},
            "threshold": detector.card.threshold,
            "licence": detector.card.licence,
            "parameters": sum(parameter.numel() for parameter in detector.parameters()),
            "training_data_declared": bool(self.sources) or not detector.learns,
        }
        precision = str(detector.inference_dtype).removeprefix("torch.")
        return {
            "model": self.name,
            "weights": weights,
            "cost": {
                "hardware": describe_hardware(detector.device),
                "precision": precision,
                "compiled": bool(detector.compiled),
            },
        }


class Outsider:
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


Contestant = Model | Outsider


def _named(text: str, is_target: Any) -> tuple[str, str] | None:
    """Split `NAME=TARGET`, where either side may hold an equals sign of its own."""
    cuts = [(text[: found.start()], text[found.end() :]) for found in re.finditer("=", text) if found.start()]
    return next((cut for cut in cuts if is_target(cut[1])), cuts[0] if cuts else None)


def _default_name(model: PathLike | Detector, depth: int) -> str:
    if isinstance(model, Detector):
        return type(model).__name__.lower()
    name, options = split_options(model)
    name = "/".join(Path(name).resolve().parts[-depth:]) if Path(name).exists() else name
    return name + (
        "@" + ",".join(f"{key}={_without_paths(value)}" for key, value in options.items()) if options else ""
    )


def name_models(models: Models) -> list[tuple[str, PathLike | Detector]]:
    if isinstance(models, Mapping):
        return list(models.items())
    short = Counter(_default_name(model, 1) for model in models)
    named: list[tuple[str, PathLike | Detector]] = []
    for model in models:
        labelled = isinstance(model, str) and "=" in model.partition("@")[0] and not Path(model).exists()
        explicit = _named(str(model), lambda target: "=" not in target.partition("@")[0]) if labelled else None
        named.append(explicit or (_default_name(model, 1 if short[_default_name(model, 1)] == 1 else 2), model))
    return named


def gather(
    models: Models,
    predictions: Sequence[str] | Mapping[str, PathLike],
    device: Any,
    precision: str,
) -> list[Contestant]:
    saved = list(predictions.items()) if isinstance(predictions, Mapping) else []
    for text in () if isinstance(predictions, Mapping) else predictions:
        if not (pair := _named(text, os.path.exists)):
            raise UserError(f"--predictions '{text}' needs a name: NAME=DIR")
        saved.append(pair)
    named = name_models(models)
    names = Counter(name for name, _ in [*named, *saved])
    if not names:
        raise UserError("nothing to score; give --models or --predictions")
    if (repeated := names.most_common(1)[0])[1] > 1:
        raise UserError(f"two models are called '{repeated[0]}'; name them as NAME=MODEL")
    contestants: list[Contestant] = []
    for name, model in named:
        detector = (
            model.ready(device, precision)
            if isinstance(model, Detector)
            else load(model, device=device, precision=precision)
        )
        contestants.append(Model(name, detector))
    return contestants + [Outsider(name, folder) for name, folder in saved]
