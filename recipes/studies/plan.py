"""A study's file, read and checked before any work is done."""

import json
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ...benchmarks.harness.variants import variants_for
from ...benchmarks.metrics.marks import Marks
from ...benchmarks.protocols.suites import resolve_tasks
from ...datamodules import open_data
from ...datamodules.common.errors import FileError, UserError, unknown
from ...datamodules.common.files import read_text
from ...zoo.registry import entries, import_script
from ..configs import RECIPES

_KEYS = ("scripts", "models", "train", "test", "seeds", "fit", "protocol", "robustness", "examples")
_TEST_KEYS = ("data", "name", "split", "protocol", "subject", "forgeries", "validation", "example_ids")
_SET_BY_THE_STUDY = ("data.path", "data.seed", "seed_everything", "trainer.devices", "trainer.num_nodes")


@dataclass(frozen=True)
class Model:
    name: str
    weights: str | None = None
    """Scored as they are. Otherwise the recipe is trained."""
    recipe: str = ""
    start: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingSet:
    paths: list[str]
    names: list[str]
    fingerprints: list[str]

    @property
    def name(self) -> str:
        return " + ".join(self.names)


@dataclass(frozen=True)
class Plan:
    scripts: list[str]
    models: list[Model]
    training_sets: list[TrainingSet]
    tests: list[dict[str, Any]]
    """Arguments of `benchmark`."""
    seeds: list[int]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _known(entry: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    if stray := entry.keys() - set(keys):
        raise unknown("key", min(map(str, stray)), keys)
    return entry


def _distinct(what: str, names: list[Any]) -> None:
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise UserError(f"two {what} are called '{repeated[0]}'; remove one, or give it a `name`")


def _dotted(options: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """`trainer: {max_steps: 5}` is `trainer.max_steps: 5`."""
    flat: dict[str, Any] = {}
    for key, value in options.items():
        nested = not prefix and key in ("model", "data", "trainer") and isinstance(value, dict)
        flat |= _dotted(value, f"{key}.") if nested else {prefix + key: value}
    return flat


def _robustness(value: Any) -> list[str] | None:
    if isinstance(value, dict):
        return [f"{kind}={','.join(map(str, _listed(levels)))}" if levels else kind for kind, levels in value.items()]
    return [] if value in (True, "all") else list(map(str, _listed(value))) if value else None


class _Reader:
    def __init__(self, folder: Path, stated: dict[str, Any]) -> None:
        self.folder, self.stated = folder, _known(stated, _KEYS)
        self.training, self.testing = (
            [entry if isinstance(entry, dict) else {"data": entry} for entry in _listed(stated.get(key))]
            for key in ("train", "test")
        )
        named = (
            entry for entry in (*self.training, *self.testing) if "name" in entry and isinstance(entry["data"], str)
        )
        self.names = {self.path(entry["data"]): str(entry["name"]) for entry in named}

    def path(self, written: object) -> str:
        """From the study's folder, if it is there. Options may follow an `@`."""
        beside = os.path.abspath(self.folder / str(written))
        return (
            beside
            if os.path.exists(beside) or ("@" in str(written) and os.path.exists(beside.rpartition("@")[0]))
            else str(written)
        )

    def model(self, entry: Any) -> Model:
        if not isinstance(entry, dict):
            name, is_file = str(entry), str(entry).lower().endswith((".yaml", ".yml"))
            learns = entries()[name].learns if name in entries() else is_file or name in RECIPES
            entry = {"recipe" if learns and self.training else "weights": name}
        if ("recipe" in entry) == ("weights" in entry):
            raise UserError("a model needs either `recipe`, to be trained, or `weights`, to be scored as it is")
        source = str(entry.get("recipe") or entry["weights"])
        name = str(entry.get("name") or (Path(source).stem if "recipe" in entry else Path(source).name))
        if "weights" in entry:
            return Model(name, self.path(_known(entry, ("name", "weights"))["weights"]))
        if not self.training:
            raise UserError(f"{name} has a recipe, so the study needs `train`")
        own = {key: value for key, value in entry.items() if key not in ("name", "recipe", "start")}
        overrides = _dotted(self.stated.get("fit") or {}) | _dotted(own)
        if stray := [
            key for key in overrides if key in _SET_BY_THE_STUDY or not key.startswith(("model.", "data.", "trainer."))
        ]:
            raise UserError(
                f"`{stray[0]}` cannot be set here; give options like model.crop, data.batch_size or trainer.max_steps"
            )
        if source not in {*entries(), *RECIPES} and not os.path.isfile(source := self.path(source)):
            raise unknown("recipe", source, ["a YAML file", *entries(), *(RECIPES.keys() - entries().keys())])
        return Model(
            name, None, source, entry.get("start") and self.path(entry["start"]), json.loads(json.dumps(overrides))
        )

    def training_set(self, entry: dict[str, Any]) -> TrainingSet:
        paths = list(map(self.path, _listed(_known(entry, ("data", "name"))["data"])))
        manifests = list(map(open_data, paths))
        if unsplit := [path for path, manifest in zip(paths, manifests, strict=True) if "train" not in manifest.splits]:
            raise UserError(f"{unsplit[0]} has no train split; make one with `forgeryzoo split`")
        names = [self.names.get(path, manifest.name) for path, manifest in zip(paths, manifests, strict=True)]
        fingerprints = [m.select(split).fingerprint() for m in manifests for split in m.splits if split != "test"]
        return TrainingSet(paths, [str(entry["name"])] if "name" in entry else names, fingerprints)

    def test(self, entry: dict[str, Any]) -> tuple[dict[str, Any], list[tuple[str, str, str]]]:
        """Its arguments, and the sets that it stands for."""
        shared: dict[str, Any] = {key: self.stated[key] for key in ("protocol", "examples") if key in self.stated}
        test: dict[str, Any] = shared | _known(entry, _TEST_KEYS) | {"data": self.path(entry["data"])}
        test |= {"name": self.names.get(test["data"]), "validation": [] if entry.get("validation") else None}
        test["robustness"], test["example_ids"] = (
            _robustness(self.stated.get("robustness")),
            _listed(entry.get("example_ids")),
        )
        variants_for(test["robustness"])
        Marks(test.get("subject"), test.get("forgeries"))
        if type(test.get("examples", 0)) is not int or test.get("examples", 0) < 0:
            raise UserError("`examples` is a whole number from 0")
        tasks = resolve_tasks([test["data"]], test.get("protocol"), test.get("split"))
        return test, [(test["name"] or task.whole.name, task.split, task.protocol.name) for task in tasks]

    def plan(self) -> Plan:
        scripts, seeds = list(map(self.path, _listed(self.stated.get("scripts")))), _listed(self.stated.get("seeds", 0))
        if not (self.stated.get("models") and self.testing) or not isinstance(self.stated["models"], list | str):
            raise UserError("a study needs `models` and `test`, each a list")
        if not seeds or not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
            raise UserError("`seeds` is a list of whole numbers from 0")
        for script in scripts:
            import_script(script)
        models, tests = list(map(self.model, _listed(self.stated["models"]))), list(map(self.test, self.testing))
        training_sets = list(map(self.training_set, self.training))
        _distinct("models", [model.name for model in models])
        _distinct("training sets", [one.name for one in training_sets])
        _distinct("test sets", [f"{name} ({split}, {protocol})" for _, sets in tests for name, split, protocol in sets])
        return Plan(scripts, models, training_sets, [test for test, _ in tests], sorted(set(seeds)))


def read_plan(path: Path) -> Plan:
    try:
        stated = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise FileError(path, f"not valid YAML ({' '.join(str(error).split())[:200]})") from error
    if not isinstance(stated, dict) or not isinstance(stated.get("fit") or {}, dict):
        raise FileError(path, "not a study; it needs `models` and `test`, and `fit` holds options by name")
    if any(
        isinstance(entry, dict) and "data" not in entry
        for key in ("train", "test")
        for entry in _listed(stated.get(key))
    ):
        raise FileError(path, "each entry of `train` and `test` is a path, or has `data`")
    try:
        return _Reader(path.parent, stated).plan()
    except FileError:
        raise
    except UserError as error:
        raise FileError(path, str(error)) from error
