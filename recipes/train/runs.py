"""What `fit` and `finetune` share: trainer settings, checkpoints, resuming and saving."""

import functools
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger
from lightning.pytorch.utilities.seed import isolate_rng

from ...benchmarks.leaderboards.tracking import wandb_logger
from ...datamodules.common.errors import FileError
from ...datamodules.common.files import is_clutter, read_json, write_file
from ...datamodules.common.hardware import best_device, has_fast_bfloat16
from ...datamodules.common.outputs import OutputFolder
from ...datamodules.common.progress import log, shows_bars
from ...datamodules.datamodule import ForgeryDataModule
from ...zoo.detector import Detector
from ...zoo.weights.folder import CARD_FILE, WEIGHTS_FILE
from .callbacks import TrainingBar, ValidationLines, ValidationPictures
from .keeping import KEPT_STEP, KeptStep
from .resuming import SameAfterResuming, WholeCheckpoints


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
    """A training run's folder. It is unfinished for as long as it holds the run's notes."""

    def __init__(self, out: Path, command: str, wandb: str | None = None) -> None:
        self.out, self.output, self._project, self._started = out, OutputFolder(out, command), wandb, time.monotonic()
        self._checkpoints, self._notes_file = out / ".forgeryzoo-checkpoints", out / ".forgeryzoo-run.json"
        self._last = self._checkpoints / "last.ckpt"
        self._notes: dict[str, Any] = read_json(self._notes_file) if self._notes_file.exists() else {}

    @property
    def saved(self) -> bool:
        return (self.out / CARD_FILE).exists()

    def claim(self, whole: bool = False) -> None:
        """Refuse a folder whose weights would be lost or, for a run that needs the `whole` of it, that is in use."""
        if self.saved and not self._notes:
            raise FileError(self.out, "already holds trained weights; choose another --out")
        if whole and not self._notes and any(not is_clutter(path.name) for path in self.out.glob("*")):
            raise FileError(self.out, "is not empty; choose a new folder")
        self.output.check(WEIGHTS_FILE, CARD_FILE)

    def begin(self, settings: Any, detector: Detector, data: ForgeryDataModule) -> None:
        """Earlier work counts only if it is from these very settings on this very data."""
        data.setup("fit")
        parts = [manifest.select(split).fingerprint() for manifest in data.manifests for split in ("train", "val")]
        identity = json.loads(json.dumps([settings, type(detector).__name__, detector.config, parts]))
        begun = self._last.exists() or self.saved
        if self._notes.get("identity") == identity:
            if begun:
                log.info("Resuming the run in %s", self.out)
        elif begun:
            raise FileError(self.out, "holds an unfinished run with other settings or data; choose another --out")
        else:
            self._notes = {}
            self.once("identity", lambda: identity)

    def once(self, name: str, work: Callable[[], Any]) -> Any:
        """What `work` gave the first time, also before the run was cut short."""
        if name not in self._notes:
            self._notes[name] = work()
            write_file(self._notes_file, json.dumps(self._notes))
        return self._notes[name]

    @functools.cached_property
    def _tracker(self) -> WandbLogger | None:
        return wandb_logger(self._project, self.out) if self._project else None

    @contextmanager
    def tracking(self) -> Iterator[None]:
        """Ends the run at Weights & Biases, or the next one in this process would be added to it."""
        tracker = self._tracker
        try:
            yield
        finally:
            if tracker:
                tracker.experiment.finish()

    def track(self, values: dict[str, float | None]) -> None:
        if self._tracker:
            self._tracker.log_metrics({name: value for name, value in values.items() if value is not None})

    def loggers(self) -> list[Logger]:
        return [CSVLogger(self.out, "logs"), *([self._tracker] if self._tracker else [])]

    def callbacks(self) -> list[Callback]:
        saving: dict[str, Any] = {"dirpath": self._checkpoints, "enable_version_counter": False}
        return [
            KeptStep(),
            ModelCheckpoint(filename="best", save_weights_only=True, **KEPT_STEP, **saving),
            ModelCheckpoint(filename="last", **saving),
            SameAfterResuming(),
            ValidationLines(),
            *([TrainingBar()] if shows_bars() else []),
            *([ValidationPictures(self._tracker)] if self._tracker else []),
        ]

    def train(self, trainer: Trainer, detector: Detector, data: ForgeryDataModule) -> None:
        """Train and calibrate."""
        trainer.strategy.checkpoint_io = WholeCheckpoints()
        trainer.fit(detector, data, ckpt_path=self._last if self._last.exists() else None, weights_only=True)
        trainer.strategy.barrier()  # no process needs the checkpoints after this

    def save(self, detector: Detector) -> None:
        for name, content in detector.files().items():
            self.output.write(name, content)
        log.info("Saved %s after %.1f minutes", self.out, (time.monotonic() - self._started) / 60)

    def finish(self) -> None:
        shutil.rmtree(self._checkpoints, ignore_errors=True)
        self.output.finish(stale=lambda name: False)
        self._notes_file.unlink()
