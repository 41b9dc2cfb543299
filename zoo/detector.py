"""The base of every detector."""

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import torch
from lightning import Callback, LightningModule
from lightning.pytorch.callbacks import Timer
from PIL import Image
from torch import Tensor, nn
from torchmetrics.classification import BinaryAUROC, BinaryF1Score

from ..datamodules.cache import digest
from ..datamodules.datamodule import ForgeryDataModule
from ..datamodules.errors import FileError, UserError, choose
from ..datamodules.files import PathLike
from ..datamodules.hardware import best_device, describe_hardware, has_fast_bfloat16, keep_freed_memory
from ..datamodules.page import Page
from ..datamodules.progress import log, track
from ..datamodules.reading import as_page
from ..datamodules.samples import Sample
from ..datamodules.views import Views
from .calibration import FALSE_ALARM_RATE, false_alarm_threshold
from .compiling import repays
from .lora import merge_lora
from .optimiser import Optimiser
from .packed import can_pack
from .prediction import Prediction
from .registry import entries, name_of
from .runtime import PRECISIONS, Arrays, freeze, run_batched
from .schedule import minutes_trained, rate_factor, timers, training_progress, work_left
from .weights import Card, tensors_digest, write_weights

T = TypeVar("T")
Batch = dict[str, Tensor]
Step = tuple[dict[str, Tensor], Tensor]
"""Named losses, already weighted, and the logits: one per pixel for a map, else one per view."""


def _losses(detector: "Detector", batch: Batch) -> Step:
    return detector.losses(batch)


_compiled_losses = functools.cache(lambda: torch.compile(_losses, dynamic=False))


class Detector(LightningModule):
    """A subclass sets `network` and states its `views`, its `losses` and how to `analyse` pages."""

    learns: ClassVar[bool] = True
    packs: ClassVar[bool] = False
    """Whether `packed.pack_layers` may replace the network's layers, for speed on CPUs."""
    subject: ClassVar[str | None] = None
    """The forger that suits it: `documents`, `photos` or `faces`."""
    backbones: ClassVar[tuple[str, ...]] = ()
    """The submodules of `network` that fine-tuning may freeze or adapt."""
    test_options: ClassVar[dict[str, Any]] = {}
    """A configuration that is tiny and needs no download, for the contract tests."""
    network: nn.Module
    progress: Tensor
    """The share of training done, for scheduling losses. A float would be compiled in."""

    def __init__(
        self, learning_rate: float = 1e-3, weight_decay: float = 0.01, warmup: float = 0.03, muon: bool = False
    ) -> None:
        """
        Args:
            learning_rate: The peak rate. A cosine takes it down to a twentieth.
            weight_decay: On matrices and kernels only.
            warmup: The share of training over which the rate rises.
            muon: Train matrices and kernels with Muon in place of AdamW. Small networks then learn in fewer steps.
        """
        super().__init__()
        self.save_hyperparameters()  # those of the subclass too
        accepted = inspect.signature(type(self).__init__).parameters
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in accepted.values()):
            for name in self.hparams.keys() - accepted.keys():  # the subclass could not be built with them
                del self.hparams[name]
        self.learning_rate, self.weight_decay, self.warmup, self.muon = learning_rate, weight_decay, warmup, muon
        self.card = Card()
        self.register_buffer("progress", torch.zeros(()), persistent=False)
        self.compiled: bool | None = None
        """Whether to use `torch.compile`. None leaves it to a training run's length."""
        self.inference_dtype = torch.float32
        self.batch_size: int | None = None
        """Windows in one forward pass; by default what suits the device."""
        self.adapted: list[str] = []
        """Backbones with adapters that last only for this training run."""
        self._has_weights = False
        self._frozen: dict[Any, nn.Module] = {}
        self.pixel_f1, self.image_auc = BinaryF1Score(validate_args=False), BinaryAUROC(validate_args=False)

    # What a subclass states

    def views(self, augment: bool) -> Views:
        raise UserError(f"{name_of(type(self))} is training-free; use it as it is")

    def losses(self, batch: Batch) -> Step:
        raise NotImplementedError

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        """The threshold is filled in afterwards."""
        raise NotImplementedError

    def initialise(self) -> None:
        """Load pretrained starting weights. Called before training from scratch, so loading needs no download."""

    def stages(self) -> list[tuple[nn.Module, float]]:
        """Parts that learn from losses of their own, and so are clipped apart, each with its share of the rate."""
        return [(self, 1)]

    def borrowed(self) -> set[str]:
        """Keys of frozen tensors that the constructor fetches. They are left out of what is saved."""
        return set()

    def prepare_to_finetune(self) -> int:
        """Take the settings that suit a short run from trained weights, and give its batch size."""
        self.learning_rate /= 2
        return 8

    @classmethod
    def published(cls, tag: str, **options: Any) -> Self:
        """The weights behind one of the registry entry's tags."""
        raise NotImplementedError

    # Inference

    @property
    def purpose(self) -> str:
        """What it was trained for, in a line."""
        trained_on = ", ".join(part["name"] for part in (self.card.training or {}).get("data", ()))
        summary = entries()[name_of(type(self))].summary
        return self.card.about.get("purpose") or summary + (f"; trained on {trained_on}" if trained_on else "")

    def ready(self, device: str | torch.device | None = None, precision: str = "auto") -> Self:
        """Move to a device and choose the precision: bfloat16 only where the hardware has it."""
        try:
            self.to(device or best_device())
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"cannot use device '{device}'; try cpu or cuda") from error
        fastest = torch.bfloat16 if self.learns and has_fast_bfloat16(self.device) else torch.float32
        self.inference_dtype = choose("precision", precision, {"auto": fastest, **PRECISIONS})
        keep_freed_memory()
        return self.eval()

    @property
    def frozen(self) -> Any:
        """The network as tuned for inference, rebuilt whenever its weights have changed."""
        versions = sum(tensor._version for tensor in (*self.network.parameters(), *self.network.buffers()))
        key = self.device, self.inference_dtype, self.compiled, self.global_step, versions
        if key not in self._frozen:
            with torch.inference_mode(False), torch.no_grad():
                pack = self.packs and not self.compiled and can_pack(self.device, self.inference_dtype)
                self._frozen = {key: freeze(self.network, self.inference_dtype, pack)}
        return self._frozen[key]

    def run(
        self, function: Callable[..., tuple[Tensor, ...]], items: Iterable[tuple[T, Arrays]]
    ) -> Iterator[tuple[T, Arrays]]:
        """Apply a batch function to a stream of (tag, inputs), giving (tag, outputs)."""
        return run_batched(function, items, self.device, self.inference_dtype, self.batch_size, bool(self.compiled))

    def detect(self, image: PathLike | Page | np.ndarray | Image.Image, page: int | None = None) -> Prediction:
        """Judge one page, of any size. Give the file where there is one: its JPEG data is evidence."""
        return self.detect_many([as_page(image, page)])[0]

    def detect_many(self, pages: Sequence[Page]) -> list[Prediction]:
        """Judge several pages, with their windows sharing batches."""
        return [dataclasses.replace(found, threshold=self.card.threshold) for found in self.analyse(pages)]

    # Training

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.views(augment=True)  # refuses a training-free detector before any work is done
            if not self._has_weights:
                self.initialise()
                self._has_weights = True
            self.train().network.to(memory_format=torch.channels_last)
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d) and module.affine and not module.weight.requires_grad:
                    module.eval()  # or a frozen layer's statistics would drift
            keep_freed_memory()

    def configure_callbacks(self) -> Sequence[Callback]:
        """A timer without a limit, which keeps the training time across resumes."""
        return [] if timers(self.trainer) else [Timer(verbose=False)]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        fused = self.trainer.precision != "16-mixed"
        return Optimiser(self.stages(), self.learning_rate, self.weight_decay, self.muon, fused)

    def use_compiler(self) -> None:
        """Have training and inference go through `torch.compile`. Call it once the detector is on its device."""
        self.compiled = True
        for module in self.network.modules():
            if callable(prepare := getattr(module, "prepare_to_compile", None)):
                prepare()

    def training_losses(self, batch: Batch) -> Step:
        return (_compiled_losses() if self.compiled else _losses)(self, batch)

    def on_train_start(self) -> None:
        if self.compiled or (self.compiled is None and repays(self.device, **work_left(self.trainer))):  # type: ignore[arg-type]
            self.use_compiler()

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        progress = training_progress(self.trainer)
        self.progress.fill_(progress)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.learning_rate * group["share"] * rate_factor(progress, self.warmup)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Here, because Lightning's own clipping refuses a fused optimiser.
        for stage, _ in self.stages():
            nn.utils.clip_grad_norm_(stage.parameters(), 1.0, foreach=True)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        losses, _ = self.training_losses(batch)
        total = torch.stack(list(losses.values())).sum()
        self.log_dict({f"train/{name}": loss for name, loss in losses.items()})
        self.log("train/loss", total, prog_bar=True)
        return total

    def on_train_batch_end(self, *_: Any) -> None:
        if self.global_step == self.trainer.max_steps:
            self.trainer.should_stop = True  # or a last, partial epoch is never validated and cannot be the best

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        if not batch:
            return
        losses, logits = self.losses(batch)
        if logits.ndim > 1:
            self.pixel_f1.update((logits > 0).long(), batch["mask"].long())
        else:
            self.image_auc.update(logits.double().sigmoid(), batch["label"].long())
        self.log("val/score", self.pixel_f1 if logits.ndim > 1 else self.image_auc, prog_bar=True)
        self.log("val/loss", torch.stack(list(losses.values())).sum(), batch_size=len(logits), sync_dist=True)

    def on_train_end(self) -> None:
        """Return to the best validated weights, if a checkpoint callback tracks them, and fill in the card."""
        trainer, self.compiled = self.trainer, None  # calibrating is too short to compile for
        best = trainer.strategy.broadcast(getattr(trainer.checkpoint_callback, "best_model_path", ""))
        if best and getattr(trainer.checkpoint_callback, "monitor", None):
            checkpoint = trainer.strategy.load_checkpoint(best, weights_only=True)
            self.load_own_state(checkpoint["state_dict"], best)
        while self.adapted:
            merge_lora(self.network.get_submodule(self.adapted.pop()).requires_grad_(True))
        data = trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(data, ForgeryDataModule) and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            provenance = data.provenance()
            self.card.sources = sorted({*self.card.sources, *provenance["sources"]})
            self.card.training = {
                "data": provenance["data"],
                "steps": self.global_step,
                "minutes": minutes_trained(trainer),
                "precision": trainer.precision,
                "hardware": describe_hardware(self.device),
                "devices": trainer.world_size,
            }
            self.ready(self.device).calibrate(data)

    def calibrate(self, data: ForgeryDataModule) -> None:
        self.calibrate_threshold(data, data.samples("val"))

    def calibrate_threshold(self, data: ForgeryDataModule, samples: list[Sample], varied: bool = False) -> None:
        """Set the threshold for 5% false alarms on pages like the authentic ones among these."""
        authentic = data.calibration_examples(samples, forged=False, varied=varied)
        scores = [self.detect(example.page).score for example in track(authentic, "Calibrating")]
        if scores:
            self.card.threshold = false_alarm_threshold(scores, len({s.group for s in samples if not s.forged}))
            self.card.calibration = {"false_alarm_rate": FALSE_ALARM_RATE, "authentic_pages": len(scores)}
        else:
            log.warning("no authentic validation pages, so the threshold stays at %.3g", self.card.threshold)

    # Saving

    @property
    def config(self) -> dict[str, Any]:
        return json.loads(json.dumps({key: value for key, value in self.hparams.items() if key[0] != "_"}))

    def own_state(self) -> dict[str, Tensor]:
        borrowed = self.borrowed()
        return {key: tensor for key, tensor in self.state_dict().items() if key not in borrowed}

    def _with_borrowed(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        state = self.state_dict()
        return {key: state[key] for key in self.borrowed()} | tensors

    def load_own_state(self, tensors: dict[str, Tensor], origin: PathLike) -> None:
        try:
            self.load_state_dict(self._with_borrowed(tensors), strict=True)
        except RuntimeError as error:
            cause = " ".join(str(error).splitlines()[1].split())[:160]
            raise FileError(origin, f"the weights do not fit this configuration ({cause})") from error
        self._has_weights = True

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_frozen": {}}  # packed weights cannot be copied

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state_dict"] = self.own_state()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state_dict"] = self._with_borrowed(checkpoint["state_dict"])
        self._has_weights = True

    def digest(self) -> str:
        """Changes with anything that changes a prediction: weights, configuration or threshold."""
        parts = [type(self).__name__, self.config, self.card.threshold, tensors_digest(self.own_state())]
        return digest(json.dumps(parts, sort_keys=True).encode())

    def save(self, folder: PathLike, half: bool = False) -> None:
        """`half` stores matrices and kernels as float16; statistics could overflow it."""
        state = {
            k: t.half() if half and t.ndim > 1 and t.is_floating_point() else t for k, t in self.own_state().items()
        }
        write_weights(folder, name_of(type(self)), self.config, state, self.card)
