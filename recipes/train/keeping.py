"""Which step's weights a run ends with."""

import math
from typing import Any

import torch
from lightning import Callback, Trainer

KEPT_STEP: dict[str, Any] = {"monitor": "val/kept_step", "mode": "max"}
"""What checkpoints and early stopping follow."""
_NOISE = 0.03


class KeptStep(Callback):
    """The latest step whose validation loss was the lowest so far, or within noise of it.

    Most is gained as the rate falls at the end, and a few validation pages would often hide that.
    """

    def __init__(self) -> None:
        self._lowest, self._step = math.inf, 0

    def on_validation_end(self, trainer: Trainer, detector: Any) -> None:
        if trainer.sanity_checking or "val/loss" not in trainer.callback_metrics:
            return
        loss = float(trainer.callback_metrics["val/loss"])
        if loss <= self._lowest + _NOISE * abs(self._lowest):
            self._lowest, self._step = min(loss, self._lowest), trainer.global_step
        trainer.callback_metrics[KEPT_STEP["monitor"]] = torch.tensor(float(self._step))

    def state_dict(self) -> dict[str, Any]:
        return {"lowest": self._lowest, "step": self._step}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._lowest, self._step = state_dict["lowest"], state_dict["step"]
