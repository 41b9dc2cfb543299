"""How far training has come, and the learning rate there."""

import math

from lightning import Trainer
from lightning.pytorch.callbacks import Timer

_FINAL_SHARE = 0.05


def training_progress(trainer: Trainer) -> float:
    """From 0 to 1, by steps or by `max_time`, whichever runs out first."""
    steps = trainer.estimated_stepping_batches
    progress = (trainer.global_step + 1) / steps if steps > 0 else 0.0
    for timer in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(timer, Timer) and (remaining := timer.time_remaining()) is not None:
            elapsed = timer.time_elapsed()
            # Clocks differ between processes, and their rates must not.
            progress = max(progress, trainer.strategy.broadcast(elapsed / max(elapsed + remaining, 1e-9)))
    return min(progress, 1.0)


def rate_factor(progress: float, warmup: float) -> float:
    """Linear warm-up, then a cosine down to a twentieth."""
    if progress < warmup:
        return progress / warmup
    return _FINAL_SHARE + (1 - _FINAL_SHARE) * (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2
