"""Training from a recipe, through a stock LightningCLI and Trainer."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jsonargparse import ArgumentError, get_loader
from lightning import Trainer
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from yaml import YAMLError

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import PathLike, read_text
from ...datamodules.datamodule import ForgeryDataModule
from ...zoo import load
from ...zoo.detector import Detector
from ...zoo.registry import detector_class, entries, name_of
from ...zoo.weights.state import load_own_state, own_state
from ..configs import RECIPES, find_recipe
from .runs import Run, process_as_it_was, trainer_defaults

_RECORDED_TRAINER_OPTIONS = ("max_steps", "max_epochs", "max_time", "accumulate_grad_batches", "precision")


def _locate(config: PathLike) -> tuple[Path, type[Detector] | None, str]:
    """The recipe's file; the class, if it is given by its name in the registry; and LightningCLI's `--config`.

    A class of a script or notebook may have no path by which LightningCLI could import it.
    """
    if str(config) in entries().keys() - RECIPES.keys() and not Path(config).is_file():
        return Path(config), detector_class(str(config)), "{}"
    recipe = find_recipe(config)
    try:
        settings = get_loader("yaml")(read_text(recipe))
    except YAMLError as error:
        raise UserError(f"{recipe.name}: {' '.join(str(error).split())[:300]}") from error
    model = settings.get("model") if isinstance(settings, dict) else None
    name, options = (model.get("class_path"), model.get("init_args")) if isinstance(model, dict) else (model, None)
    if isinstance(name, str) and (name in entries() or ("." not in name and name.islower())):
        return recipe, detector_class(name), json.dumps(settings | {"model": options or {}}, default=str)
    return recipe, None, str(recipe)


class _Recipe(LightningCLI):
    def __init__(self, kind: type[Detector] | None, arguments: list[str], folder: Run) -> None:
        self.folder = folder
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LightningCLI's args parameter")
            super().__init__(
                kind or Detector,
                ForgeryDataModule,
                subclass_mode_model=kind is None,
                args=arguments,
                run=False,
                seed_everything_default=0,
                save_config_callback=None,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
                parser_kwargs={"prog": "forgeryzoo fit", "exit_on_error": False},
                trainer_defaults=trainer_defaults(),
            )

    def instantiate_trainer(self, **options: Any) -> Trainer:
        configured = self.config_init["trainer"]
        if configured.max_steps < 0 and not configured.max_time and (configured.max_epochs or -1) < 0:
            raise UserError("the recipe never ends; set trainer.max_time, trainer.max_steps or trainer.max_epochs")
        self.folder.claim()
        callbacks, loggers = self.folder.callbacks(), self.folder.loggers()
        if configured.logger is None or len(loggers) > 1:
            options["logger"] = loggers
        own = configured.callbacks or []
        return super().instantiate_trainer(callbacks=callbacks + (own if isinstance(own, list) else [own]), **options)

    def summary(self, name: str) -> dict[str, Any]:
        """The recipe without local paths, for the card."""
        data = {key: value for key, value in self.config["data"].as_dict().items() if key not in ("path", "assets")}
        data["seed"] = self.datamodule.seed
        trainer = {key: self.config["trainer"][key] for key in _RECORDED_TRAINER_OPTIONS}
        summary = {"name": name, "seed": self.config["seed_everything"], "data": data, "trainer": trainer}
        return json.loads(json.dumps(summary, default=str))


def _started_from(earlier: Detector, detector: Detector, start: PathLike) -> Detector:
    """Where the weights are of another shape, they settle the options that the recipe leaves at their defaults."""
    try:
        load_own_state(detector, own_state(earlier), start)
    except FileError:
        if type(earlier) is not type(detector):
            raise
        defaults = type(detector)().config
        stated = {name: value for name, value in detector.config.items() if value != defaults.get(name)}
        detector = type(detector)(**earlier.config | stated)
        load_own_state(detector, own_state(earlier), start)
    return detector


@process_as_it_was()
def fit(
    config: PathLike,
    overrides: Sequence[str] = (),
    *,
    out: PathLike | None = None,
    start: PathLike | None = None,
    seed: int | None = None,
    licence: str | None = None,
    compile: bool | None = None,
    wandb: str | None = None,
) -> Detector:
    """Train, calibrate, and save the weights in `out`. The same call resumes a run that was cut short.

    `config` is a recipe, or a detector's name if `overrides` say all the rest.
    `overrides` are LightningCLI's, such as `["--data.path=split.jsonl"]`. `start` is a model
    whose weights training goes on from. `seed` governs the starting weights, the batches and the
    forging. `wandb` names a project. `compile` is by default on for long runs on CUDA.
    """
    recipe, kind, settings = _locate(config)
    run = Run(Path(out or Path("runs", recipe.stem)), "fit", wandb)
    seeding = [] if seed is None else [f"--seed_everything={seed}", "--data.seed=null"]
    try:
        parsed = _Recipe(kind, [f"--config={settings}", *seeding, *overrides], run)
    except (ArgumentError, MisconfigurationException, ValueError) as error:
        cause = error
        while cause.__cause__ and not isinstance(cause, UserError):
            cause = cause.__cause__  # type: ignore[assignment]
        detail = str(cause if isinstance(cause, UserError) else error)
        raise UserError(f"{recipe.name}: {' '.join(detail.split())[:300]}") from error
    detector: Detector = parsed.model
    name_of(type(detector))  # or it could not be saved afterwards
    summary = parsed.summary(recipe.stem)
    if start is not None:
        earlier = load(start, device="cpu")
        detector = _started_from(earlier, detector, start)
        detector.card.sources, summary["start"] = earlier.card.sources, earlier.digest()
        detector.card.training = earlier.card.training
        licence = licence or earlier.card.licence
    detector.card.licence = licence or detector.card.licence
    detector.inference.compiled, detector.card.recipe = compile, summary
    callbacks = json.dumps(parsed.config["trainer"].as_dict()["callbacks"], default=str)
    run.begin([summary, detector.card.licence, callbacks], detector, parsed.datamodule)
    if saved := run.saved:
        detector = load(run.out)
    else:
        with run.tracking():
            run.train(parsed.trainer, detector, parsed.datamodule)
    if parsed.trainer.is_global_zero:
        if not saved:
            run.save(detector)
        run.finish()
    return detector.ready()
