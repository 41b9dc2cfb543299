"""One run of a study: a model, trained on one set with one seed if it learns, and scored on every test set."""

import json
import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ...benchmarks import benchmark
from ...benchmarks.harness.live.user_code import user_code
from ...benchmarks.metrics.result_file import file_name
from ...datamodules.common.errors import FileError
from ...datamodules.common.files import read_text
from ...datamodules.common.hashing import digest
from ...datamodules.common.progress import log
from ...zoo import load
from ...zoo.registry import detector_class, entries
from ..train import runs as training
from ..train.fitting import fit
from .plan import Model, Plan, TrainingSet


def _definition(model: Model) -> list[Any]:
    """All of a model that bears on its weights. Upgrading a library is no reason to train again."""
    text = read_text(model.recipe) if Path(model.recipe).is_absolute() else model.recipe
    target, code = text, None
    with suppress(yaml.YAMLError, LookupError, TypeError, ImportError, AttributeError, ValueError):  # `fit` says why
        if Path(model.recipe).is_absolute():
            stated = yaml.safe_load(text)["model"]
            target = stated if isinstance(stated, str) else stated["class_path"]
        code = user_code(
            detector_class(target) if target in entries() else pkgutil.resolve_name(target), libraries=False
        )
    return [text, code, model.overrides, model.start and load(model.start, device="cpu").digest()]


def _finished(weights: Path) -> bool:
    """`fit` refuses the folder of a finished run, and takes up one that was killed, even after it had saved."""
    folder = training.Run(weights, "fit")
    try:
        folder.claim()
    except FileError:
        return folder.saved
    return False


@dataclass(frozen=True)
class Run:
    name: str
    model: Model
    weights: str
    training_set: TrainingSet | None = None
    seed: int = 0

    def train(self, wandb: str | None) -> None:
        if not self.training_set or _finished(Path(self.weights)):
            return
        log.info("Training %s", self.name)
        options = self.model.overrides | {"data.path": self.training_set.paths, "trainer.devices": 1}
        overrides = [
            f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in options.items()
        ]
        fit(self.model.recipe, overrides, out=self.weights, start=self.model.start, seed=self.seed, wandb=wandb)

    def complete(self, tests: list[dict[str, Any]], out: Path, wandb: str | None) -> list[Path]:
        """Gives its result files."""
        self.train(wandb)
        log.info("Scoring %s", self.name)
        detector = load(self.weights)
        if self.training_set and detector.card.training:  # results call the sets what the study calls them
            detector.card.training["data"] = [{"name": name} for name in self.training_set.names]
        scored = (
            benchmark(models={self.name: detector}, out=out / "results", map_cache_mb=0, **test) for test in tests
        )
        return [path for results in scored for path in results.paths]


def runs_of(plan: Plan, out: Path) -> Iterator[Run]:
    """Seed by seed, so that a mistake in any model shows early."""
    yield from (Run(model.name, model, model.weights) for model in plan.models if model.weights)
    learners = [(model, _definition(model)) for model in plan.models if not model.weights]
    for seed in plan.seeds:
        for data in plan.training_sets:
            for model, definition in learners:
                name = model.name + (f" on {data.name}" if len(plan.training_sets) > 1 else "")
                # Changed code, options or data get a folder of their own, so nothing stale is used and nothing lost.
                stamp = digest(json.dumps([definition, data.fingerprints], sort_keys=True).encode())[:8]
                folder = f"{file_name(model.name)}-on-{file_name(data.name)}-seed-{seed}-{stamp}"
                yield Run(f"{name}, seed {seed}", model, str(out / "models" / folder), data, seed)
