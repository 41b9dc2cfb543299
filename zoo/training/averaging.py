"""Lightning's weight averaging validates other weights than the detector holds."""

from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import WeightAveraging


def _averagers(trainer: Trainer) -> list[WeightAveraging]:
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    return [one for one in callbacks if isinstance(one, WeightAveraging) and one._average_model is not None]


def store_average(trainer: Trainer, checkpoint: dict[str, Any]) -> None:
    """Lightning asks no callback for a checkpoint of weights alone, which would then hold the raw ones."""
    for averager in _averagers(trainer) if "callbacks" not in checkpoint else ():
        averager.on_save_checkpoint(trainer, trainer.lightning_module, checkpoint)
        del checkpoint["current_model_state"], checkpoint["averaging_state"]


def end_averaging(trainer: Trainer) -> None:
    """Take the average and let it go, or a later checkpoint would hold it in place of the calibrated weights."""
    for averager in _averagers(trainer):
        averager.on_train_end(trainer, trainer.lightning_module)  # not called if a resumed run has no step left
        averager._average_model = None
