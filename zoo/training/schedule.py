"""How far training has come, and the learning rate there."""

import math
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Timer

from ..inference.compiling import worth_compiling
from .optimiser import Optimiser

_FINAL_SHARE = 0.05


def timers(trainer: Trainer) -> list[Timer]:
    return [callback for callback in trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]


def _timer(trainer: Trainer) -> Timer | None:
    return next((timer for timer in timers(trainer) if timer.time_remaining() is not None), None)


def work_left(trainer: Trainer) -> dict[str, Any]:
    """The `steps` or the `seconds` that a run is sure to last. With both limits it may end on either."""
    steps, timer = trainer.estimated_stepping_batches, _timer(trainer)
    if 0 < steps < math.inf:
        return {"steps": steps - trainer.global_step}
    return {"seconds": timer.time_remaining() or 0} if timer else {}


def training_progress(trainer: Trainer) -> float:
    """From 0 to 1, by steps or by `max_time`, whichever runs out first."""
    steps = trainer.estimated_stepping_batches
    progress = (trainer.global_step + 1) / steps if steps > 0 else 0.0
    if timer := _timer(trainer):
        elapsed = timer.time_elapsed()
        # Clocks differ between processes, and their rates must not.
        progress = max(
            progress, trainer.strategy.broadcast(elapsed / max(elapsed + (timer.time_remaining() or 0), 1e-9))
        )
    return min(progress, 1.0)


def rate_factor(progress: float, warmup: float) -> float:
    """Linear warm-up, then a cosine down to a twentieth."""
    if progress < warmup:
        return progress / warmup
    return _FINAL_SHARE + (1 - _FINAL_SHARE) * (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2


class Schedule(Callback):
    """Moves the detector's `progress`, and the rate unless the optimiser or a scheduler is the user's own."""

    def on_train_start(self, trainer: Trainer, detector: Any) -> None:
        compiled = detector.inference.compiled
        if compiled or (compiled is None and worth_compiling(detector.device, **work_left(trainer))):
            detector.inference.use_compiler(detector.network)

    def on_train_batch_start(self, trainer: Trainer, detector: Any, *_: Any) -> None:
        detector.progress.fill_(progress := training_progress(trainer))
        if isinstance(trainer.optimizers[0], Optimiser) and not trainer.lr_scheduler_configs:
            for group in trainer.optimizers[0].param_groups:
                group["lr"] = detector.learning_rate * group["share"] * rate_factor(progress, detector.warmup)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == trainer.max_steps:
            trainer.should_stop = True  # or a last, partial epoch is never validated and cannot be the best
