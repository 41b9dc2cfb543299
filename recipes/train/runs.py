"""What `fit` and `finetune` share: trainer settings, checkpoints, resuming and saving."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities.seed import isolate_rng

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import read_json, write_file
from ...datamodules.common.hardware import best_device, has_fast_bfloat16
from ...datamodules.common.progress import log, shows_bars
from ...datamodules.datamodule import ForgeryDataModule
from ...zoo.detector import Detector
from ...zoo.weights.folder import CARD_FILE
from ...zoo.weights.state import own_state
from .callbacks import TrainingBar, ValidationLines


def trainer_defaults() -> dict[str, Any]:
    return {
        "accelerator": best_device().type,
        "precision": "bf16-mixed" if has_fast_bfloat16(best_device()) else "32-true",
        "benchmark": True,
        "max_epochs": -1,
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "log_every_n_steps": 10,
    }


@contextmanager
def process_as_it_was() -> Iterator[None]:
    """Lightning seeds every generator, notes the seed in the environment and switches cuDNN's search on."""
    searched = torch.backends.cudnn.benchmark
    with isolate_rng(torch.cuda.is_initialized()), patch.dict(os.environ):
        try:
            yield
        finally:
            torch.backends.cudnn.benchmark = searched


class Run:
    """A training run's folder."""

    def __init__(self, out: Path) -> None:
        self.out, self.logs = out, out / "logs"
        self.checkpoints = out / ".forgeryzoo-checkpoints"  # deleted at the end, so not a name that users pick

    def refuse_if_finished(self) -> None:
        if (self.out / CARD_FILE).exists():
            raise FileError(self.out, "already holds trained weights; choose another --out")

    def logger(self) -> CSVLogger:
        return CSVLogger(self.out, self.logs.name)

    def callbacks(self) -> list[Callback]:
        saving: dict[str, Any] = {"dirpath": self.checkpoints, "enable_version_counter": False}
        return [
            ModelCheckpoint(filename="best", monitor="val/loss", save_weights_only=True, **saving),
            ModelCheckpoint(filename="last", **saving),
            ValidationLines(),
            *([TrainingBar()] if shows_bars() else []),
        ]

    def checkpoint_for(self, recipe: dict[str, Any], detector: Detector, data: ForgeryDataModule) -> Path | None:
        """A checkpoint counts only if it is from this very recipe on this very data."""
        data.setup("fit")
        parts = [manifest.select(split).fingerprint() for manifest in data.manifests for split in ("train", "val")]
        identity = {"recipe": recipe, "model": detector.config, "data": parts}
        last, stored = self.checkpoints / "last.ckpt", self.checkpoints / "run.json"
        if not last.exists():
            write_file(stored, json.dumps(identity))
            return None
        if read_json(stored) != identity:
            raise FileError(self.out, "holds an unfinished run with other settings or data; choose another --out")
        log.info("Resuming from %s", last)
        return last

    def train(self, trainer: Trainer, detector: Detector, data: ForgeryDataModule, checkpoint: Path | None) -> None:
        """Train, calibrate and save."""
        started = time.monotonic()
        trainer.fit(detector, data, ckpt_path=checkpoint, weights_only=True)
        if not all(torch.isfinite(tensor).all() for tensor in own_state(detector).values()):
            raise UserError("training diverged; lower the learning rate")
        if trainer.is_global_zero:
            detector.save(self.out)
            shutil.rmtree(self.checkpoints)
            log.info("Saved %s after %.1f minutes", self.out, (time.monotonic() - started) / 60)
