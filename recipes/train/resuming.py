"""What makes a resumed run end as an unbroken one does."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from ...datamodules.common.files import replacing


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning's pass through the folder for temporary files, and a move from another disk can be cut short."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # torch's own, for a write that failed
                raise error.__context__ or error from None


class SameAfterResuming(Callback):
    def on_train_batch_start(self, trainer: Any, detector: Any, *_: Any) -> None:
        """Dropout and its like depend on the step alone, as the draws do."""
        place = [trainer.datamodule.seed, trainer.global_rank, trainer.fit_loop.total_batch_idx]
        seed = int(np.random.SeedSequence(place).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if detector.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def on_save_checkpoint(self, trainer: Trainer, detector: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["stopped"] = trainer.should_stop
        for logger in trainer.loggers:
            logger.save()

    def on_load_checkpoint(self, trainer: Trainer, detector: Any, checkpoint: dict[str, Any]) -> None:
        """A run that had stopped early stays stopped."""
        trainer.should_stop = checkpoint["stopped"]
