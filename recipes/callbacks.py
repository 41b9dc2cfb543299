"""What a training run shows of itself."""

import io
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger
from PIL import Image

from ..benchmarks.overlay import overlay
from ..datamodules.page import Page
from ..datamodules.progress import log
from ..zoo.detector import Batch

_PICTURES = 4


class ValidationLines(Callback):
    """One line for each validation, which a log file keeps when there is no progress bar."""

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
