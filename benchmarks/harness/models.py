"""What the harness scores: detectors, and predictions saved by other tools."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...datamodules.common.errors import UserError
from ...datamodules.common.files import PathLike
from ...datamodules.manifests.samples import Sample
from ...zoo.weights.naming import name_models, split_name
from .journal import own_code
from .saved_predictions import SavedPredictions

if TYPE_CHECKING:
    from ...zoo.weights.naming import Models
    from .live.model import LiveModel


class SavedModel:
    sources: Sequence[str] = ()
    on_gpu = False

    def __init__(self, name: str, folder: PathLike) -> None:
        self.name, self.saved, self.weights, self.key = name, SavedPredictions(Path(folder)), "", ""

    def assign(self, samples: Sequence[Sample]) -> None:
        self.weights = self.saved.assign(samples)
        self.key = self.weights + own_code()

    def describe(self) -> dict[str, Any]:
        weights = {
            "detector": None,
            "digest": self.weights,
            "threshold": self.saved.threshold,
            "training_data_declared": False,
        }
        return {"model": self.name, "weights": weights, "cost": {}}


type Scored = LiveModel | SavedModel


def gather(models: "Models", predictions: Sequence[str] | Mapping[str, PathLike], **running: Any) -> list[Scored]:
    """`running` holds the fields of `Running`."""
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
        from .live.model import LiveModel, Running

        scored.append(LiveModel(name, Running(**running).prepare(model)))
    return scored + [SavedModel(name, folder) for name, folder in saved]
