"""What turns the weights at the last step into a model."""

from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Timer

from ...datamodules.common.hardware import describe_hardware
from ...datamodules.datamodule import ForgeryDataModule
from ..weights.state import load_own_state, own_state
from .adapters import merge_lora
from .averaging import end_averaging
from .divergence import StopOnDivergence
from .output_checks import diverged
from .schedule import Schedule, timers


def _our_data(trainer: Any) -> ForgeryDataModule | None:
    return trainer.datamodule if isinstance(trainer.datamodule, ForgeryDataModule) else None


class Finishing(Callback):
    """Keeps the card true, and returns to the best validated weights if a checkpoint callback tracks them."""

    _begun = False

    def on_train_start(self, trainer: Trainer, detector: Any) -> None:
        """From here on, a checkpoint's card names the data."""
        self._begun, card, data = True, detector.card, _our_data(trainer)
        known = card.training or {}
        earlier = {name: known.get(name, 0) for name in ("steps", "minutes")}
        if trainer.global_step:  # resumed, so the totals may include this very run
            earlier = known.get("earlier", earlier)
        provenance = data.provenance() if data else {"data": [], "sources": []}
        card.sources = sorted({*card.sources, *provenance["sources"]})
        card.training = {
            "data": [part for part in known.get("data", ()) if part not in provenance["data"]] + provenance["data"],
            "seed": data and data.seed,
            **earlier,
            "earlier": earlier,
            "precision": trainer.precision,
            "hardware": describe_hardware(trainer.strategy.root_device),
            "devices": trainer.world_size,
        }

    def on_fit_end(self, trainer: Trainer, detector: Any) -> None:
        """Unlike `on_train_end`, this is called for a run that was resumed after its last step."""
        if not self._begun:
            self.on_train_start(trainer, detector)
        training, detector.inference.compiled = detector.card.training, None  # calibrating is too short to compile for
        training["steps"] += trainer.global_step
        training["minutes"] = round(training["minutes"] + timers(trainer)[0].time_elapsed() / 60, 1)
        end_averaging(trainer)
        best = trainer.strategy.broadcast(getattr(trainer.checkpoint_callback, "best_model_path", ""))
        if best and getattr(trainer.checkpoint_callback, "monitor", None):
            load_own_state(detector, trainer.strategy.load_checkpoint(best, weights_only=True)["state_dict"], best)
        while detector.adapted:
            merge_lora(detector.network.get_submodule(detector.adapted.pop()).requires_grad_(True))
        if not all(tensor.isfinite().all() for tensor in own_state(detector).values()):
            raise diverged("the last weights are not finite")
        if (data := _our_data(trainer)) and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            detector.ready(trainer.strategy.root_device).calibrate(data.calibration_pages())
            detector.cpu()  # where Lightning leaves it


def callbacks_of_a_run(trainer: Trainer) -> list[Callback]:
    """A timer without a limit keeps the training time across resumes."""
    return [Schedule(), StopOnDivergence(), Finishing(), *([] if timers(trainer) else [Timer(verbose=False)])]
