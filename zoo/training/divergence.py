"""Stopping a run whose loss is no longer a number."""

from typing import Any

import torch
from lightning import Callback, Trainer
from torch import Tensor

from .output_checks import diverged

_GPU_STEPS_BETWEEN_CHECKS = 50


class StopOnDivergence(Callback):
    """Counts on the device and seldom reads the count, as reading waits for a GPU. No checkpoint comes between."""

    def on_train_start(self, trainer: Trainer, detector: Any) -> None:
        self._first_bad: Tensor = torch.full((), torch.inf, device=detector.device)

    def on_train_batch_end(self, trainer: Trainer, detector: Any, outputs: Any, *_: Any) -> None:
        if outputs and "loss" in outputs:
            sound = outputs["loss"].isfinite().all()
            self._first_bad = torch.where(sound, self._first_bad, self._first_bad.clamp(max=trainer.global_step))
        if detector.device.type == "cpu" or trainer.global_step % _GPU_STEPS_BETWEEN_CHECKS == 0:
            self._check(trainer)

    def _check(self, trainer: Trainer) -> None:
        step = trainer.strategy.reduce(self._first_bad.clone(), reduce_op="min")  # all processes stop together
        if step < torch.inf:
            raise diverged(f"the loss was not finite at step {step:.0f}")

    def on_train_epoch_end(self, trainer: Trainer, detector: Any) -> None:
        self._check(trainer)

    def on_validation_end(self, trainer: Trainer, detector: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._check(trainer)
            if not trainer.callback_metrics.get("val/loss", torch.zeros(())).isfinite():
                raise diverged(f"the validation loss was not finite at step {trainer.global_step}")
