"""What turns the weights at the last step into a model."""

from typing import Any

from lightning import Callback, Trainer

from ...datamodules.common.hardware import describe_hardware
from ...datamodules.datamodule import ForgeryDataModule
from ..weights.state import load_own_state
from .adapters import merge_lora
from .schedule import timers


class Finishing(Callback):
    """Returns to the best validated weights, if a checkpoint callback tracks them, and fills in the card."""

    def on_train_end(self, trainer: Trainer, detector: Any) -> None:
        detector.inference.compiled = None  # calibrating is too short to compile for
        best = trainer.strategy.broadcast(getattr(trainer.checkpoint_callback, "best_model_path", ""))
        if best and getattr(trainer.checkpoint_callback, "monitor", None):
            load_own_state(detector, trainer.strategy.load_checkpoint(best, weights_only=True)["state_dict"], best)
        while detector.adapted:
            merge_lora(detector.network.get_submodule(detector.adapted.pop()).requires_grad_(True))
        data = trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, ForgeryDataModule) and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            provenance = data.provenance()
            detector.card.sources = sorted({*detector.card.sources, *provenance["sources"]})
            detector.card.training = {
                "data": provenance["data"],
                "seed": data.seed,
                "steps": trainer.global_step,
                "minutes": round(timers(trainer)[0].time_elapsed() / 60, 1),
                "precision": trainer.precision,
                "hardware": describe_hardware(detector.device),
                "devices": trainer.world_size,
            }
            detector.ready(detector.device).calibrate(data.calibration_pages())
