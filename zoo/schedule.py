"""How far training has come, and the learning rate there."""

import math

from lightning import Trainer
from lightning.pytorch.callbacks import Timer

_FINAL_SHARE = 0.05


def timers(trainer: Trainer) -> list[Timer]:
    return [callback for callback in trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]


def _timer(trainer: Trainer) -> Timer | None:
    return next((timer for timer in timers(trainer) if timer.time_remaining() is not None), None)


def minutes_trained(trainer: Trainer) -> float:
    return round(timers(trainer)[0].time_elapsed() / 60, 1)


def work_left(trainer: Trainer) -> dict[str, float]:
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
