"""Training from a recipe, through a stock LightningCLI and Trainer."""

import json
import shutil
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from jsonargparse import ArgumentError
from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, RichProgressBar
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loggers import CSVLogger, Logger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from ..benchmarks.tracking import wandb_logger
from ..datamodules.datamodule import ForgeryDataModule
from ..datamodules.errors import FileError, UserError
from ..datamodules.files import PathLike, read_json, write_file
from ..datamodules.hardware import best_device, has_fast_bfloat16
from ..datamodules.progress import log, shows_bars
from ..zoo.detector import Detector
from ..zoo.registry import name_of
from ..zoo.weights import CARD_FILE
from .callbacks import ValidationLines, ValidationPictures
from .catalogue import find_recipe

_CHECKPOINTS = ".forgeryzoo-checkpoints"  # deleted after a run, so it must not be a name that users pick
_RECORDED_TRAINER_OPTIONS = ("max_steps", "max_epochs", "max_time", "accumulate_grad_batches", "precision")


class _Recipe(LightningCLI):
    def __init__(self, arguments: list[str], out: Path, wandb: str | None) -> None:
        self.out, self.wandb = out, wandb
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LightningCLI's args parameter")
            super().__init__(
                Detector,
                ForgeryDataModule,
                subclass_mode_model=True,
                args=arguments,
                run=False,
                seed_everything_default=0,
                save_config_callback=None,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
                parser_kwargs={"prog": "forgeryzoo fit", "exit_on_error": False},
                trainer_defaults={
                    "accelerator": best_device().type,
                    "precision": "bf16-mixed" if has_fast_bfloat16(best_device()) else "32-true",
                    "benchmark": True,
                    "max_epochs": -1,
                    "num_sanity_val_steps": 0,
                    "enable_model_summary": False,
                    "enable_progress_bar": shows_bars(),
                    "log_every_n_steps": 20,
                },
            )

    def instantiate_trainer(self, **options: Any) -> Trainer:
        configured = self.config_init["trainer"]
        if configured.max_steps < 0 and not configured.max_time and (configured.max_epochs or -1) < 0:
            raise UserError("the recipe never ends; set trainer.max_time, trainer.max_steps or trainer.max_epochs")
        saving: dict[str, Any] = {"dirpath": self.out / _CHECKPOINTS, "enable_version_counter": False}
        callbacks = [
            ModelCheckpoint(filename="best", monitor="val/loss", save_weights_only=True, **saving),
            ModelCheckpoint(filename="last", **saving),
            ValidationLines(),
            *([RichProgressBar(console_kwargs={"stderr": True})] if configured.enable_progress_bar else []),
        ]
        loggers: list[Logger] = [CSVLogger(self.out, "logs")]
        if self.wandb:
            loggers.append(tracker := wandb_logger(self.wandb, self.out))
            callbacks.append(ValidationPictures(tracker))
        if configured.logger is None or self.wandb:
            options["logger"] = loggers
        own = configured.callbacks or []
        return super().instantiate_trainer(callbacks=callbacks + (own if isinstance(own, list) else [own]), **options)

    def summary(self, name: str) -> dict[str, Any]:
        """The recipe without local paths, for the card."""
        data = {key: value for key, value in self.config["data"].as_dict().items() if key != "path"}
        trainer = {key: self.config["trainer"][key] for key in _RECORDED_TRAINER_OPTIONS}
        summary = {"name": name, "seed": self.config["seed_everything"], "data": data, "trainer": trainer}
        return json.loads(json.dumps(summary, default=str))


def _checkpoint_to_resume(run: _Recipe, summary: dict[str, Any]) -> Path | None:
    """A checkpoint counts only if it is from this very recipe on this very data."""
    run.datamodule.setup("fit")
    data = [manifest.select(split).fingerprint() for manifest in run.datamodule.manifests for split in ("train", "val")]
    identity = {"recipe": summary, "model": run.model.config, "data": data}
    last, stored = run.out / _CHECKPOINTS / "last.ckpt", run.out / _CHECKPOINTS / "run.json"
    if not last.exists():
        write_file(stored, json.dumps(identity))
        return None
    if read_json(stored) != identity:
        raise FileError(run.out, "holds an unfinished run with other settings or data; choose another --out")
    log.info("Resuming from %s", last)
    return last


def fit(
    config: PathLike,
    overrides: Sequence[str] = (),
    *,
    out: PathLike | None = None,
    licence: str = "unspecified",
    compile: bool | None = None,
    wandb: str | None = None,
) -> Detector:
    """Train, calibrate, and save the weights in `out`. The same call resumes a run that was cut short.

    `overrides` are LightningCLI's, such as `["--data.path=split.jsonl"]`. `wandb` names a project.
    `compile` is by default on for long runs on CUDA.
    """
    recipe = find_recipe(config)
    out = Path(out or Path("runs", recipe.stem))
    try:
        run = _Recipe([f"--config={recipe}", *overrides], out, wandb)
    except (ArgumentError, MisconfigurationException, ValueError) as error:
        cause = error
        while cause.__cause__ and not isinstance(cause, UserError):
            cause = cause.__cause__  # type: ignore[assignment]
        detail = str(cause if isinstance(cause, UserError) else error)
        raise UserError(f"{recipe.name}: {' '.join(detail.split())[:300]}") from error
    if (out / CARD_FILE).exists():
        raise FileError(out, "already holds trained weights; choose another --out")
    detector: Detector = run.model
    name_of(type(detector))  # or it could not be saved afterwards
    detector.compiled = compile
    summary, started = run.summary(recipe.stem), time.monotonic()
    run.trainer.fit(detector, run.datamodule, ckpt_path=_checkpoint_to_resume(run, summary), weights_only=True)
    if not all(torch.isfinite(tensor).all() for tensor in detector.own_state().values()):
        raise UserError("training diverged; lower --model.learning_rate")
    detector.card.recipe, detector.card.licence = summary, licence
    if run.trainer.is_global_zero:
        detector.save(out)
        shutil.rmtree(out / _CHECKPOINTS)
        log.info("Saved %s after %.1f minutes", out, (time.monotonic() - started) / 60)
    return detector.ready()
