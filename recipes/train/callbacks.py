"""What a training run shows of itself."""

import io
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger
from PIL import Image
from rich.console import Console
from rich.progress import Progress

from ...datamodules.common.progress import log
from ...datamodules.images.overlay import overlay
from ...datamodules.images.page import Page
from ...zoo.detector import Batch

_PICTURES = 4


class TrainingBar(Callback):
    """The share of the run that is done. Lightning's bar counts epochs, of which a timed run has no total."""

    def on_train_start(self, trainer: Trainer, detector: Any) -> None:
        self.bar = Progress(console=Console(stderr=True), transient=True, refresh_per_second=2)
        self.task = self.bar.add_task("Training", total=1)
        self.bar.start()

    def on_train_batch_end(self, trainer: Trainer, detector: Any, *_: Any) -> None:
        if trainer.global_step % 5 == 1:  # reading the share waits for a GPU
            self.bar.update(self.task, completed=float(detector.progress))

    def on_train_end(self, *_: Any) -> None:
        self.bar.stop()

    def on_exception(self, *_: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.stop()


class ValidationLines(Callback):
    """One line for each validation."""

    def on_validation_end(self, trainer: Trainer, detector: Any) -> None:
        if trainer.is_global_zero and "val/loss" in (metrics := trainer.callback_metrics):
            values = 100 * detector.progress, trainer.global_step, metrics["val/loss"], metrics["val/score"]
            log.info("%3.0f%%  step %d  validation loss %.4f, score %.3f", *values)


class ValidationPictures(Callback):
    """Overlays of the first few validation views, and a table of their scores."""

    def __init__(self, logger: WandbLogger) -> None:
        self.logger = logger

    def on_validation_batch_end(
        self, trainer: Trainer, detector: Any, _: Any, batch: Batch, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if batch_idx or not batch or not trainer.is_global_zero:
            return
        pictures, rows = [], []
        for number in range(min(len(batch["pixels"]), _PICTURES)):
            view = {key: values[number].cpu().numpy() for key, values in batch.items()}
            prediction = detector.detect(Page(view["pixels"], view.get("table")))
            pictures.append(Image.open(io.BytesIO(overlay(view["pixels"], prediction.heatmap, view.get("mask")))))
            rows.append([number, int(view["label"]), prediction.score])
        self.logger.log_image("val/overlays", pictures, trainer.global_step, file_type=["jpg"] * len(pictures))
        self.logger.log_table("val/views", ["view", "label", "score"], rows, step=trainer.global_step)
