"""The base of every detector."""

import dataclasses
import functools
import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ..datamodules.common.errors import UserError
from ..datamodules.common.files import PathLike, write_file
from ..datamodules.common.hashing import digest
from ..datamodules.images.page import Page
from ..datamodules.images.reading import as_page
from ..datamodules.manifests.samples import Example
from ..datamodules.training.views import Views
from ..datamodules.training.whole_pages import CalibrationPages
from .inference.batching import Arrays, run_batched
from .inference.compiling import compiled_or_plain
from .inference.plain_module import detector_base
from .inference.settings import Inference
from .obstacles import find_caveats, find_obstacle
from .prediction import Prediction
from .registry import entries, name_of
from .training.calibration import calibrate_threshold
from .training.optimiser import Optimiser
from .training.output_checks import checked_step
from .weights.folder import Card, tensors_digest, weights_files
from .weights.state import claim_unfrozen, own_state, with_borrowed

# `predict` and `serve` never import Lightning, so all that needs it is imported by the hook that uses it.
if TYPE_CHECKING:
    from lightning import Callback, LightningModule

    from .training.scores import Scores
else:
    LightningModule = detector_base()

Batch = dict[str, Tensor]
Step = tuple[dict[str, Tensor], Tensor]
"""Named losses, already weighted, and the logits: one per pixel for a map, else one per view."""


class Detector(LightningModule):
    """A subclass sets `network` and states its `views`, its `losses` and how to `analyse` pages."""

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
        self.card, self.inference, self.has_weights = Card(), Inference(), False
        self.register_buffer("progress", torch.zeros(()), persistent=False)
        self.adapted: list[str] = []
        """Backbones with adapters that last only for this training run."""
        self.claimed: set[str] = set()
        """Borrowed tensors that have been unfrozen or loaded, and so are saved after all."""
        self._checked = False
        self._compiled_losses: Callable[..., Step] | None = None

    # What a subclass states

    def views(self, augment: bool) -> Views:
        raise UserError(f"{name_of(type(self))} is training-free; use it as it is")

    def losses(self, batch: Batch) -> Step:
        raise NotImplementedError

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        """The threshold is filled in afterwards."""
        raise NotImplementedError

    def obstacle(self, page: Page, found: Prediction) -> str | None:
        """Why the page cannot be judged, if that is so."""
        # The class's subject holds only for weights that state their purpose: a user may have trained on anything.
        return found.obstacle or find_obstacle(page, found, self.subject if self.card.about.get("purpose") else None)

    def initialise(self) -> None:
        """Load pretrained starting weights. Called before training from scratch, so loading needs no download."""

    def stages(self) -> list[tuple[nn.Module, float]]:
        """Parts that learn from losses of their own, and so are clipped apart, each with its share of the rate."""
        return [(self, 1)]

    def borrowed(self) -> set[str]:
        """Keys of frozen tensors that the constructor fetches. They are not saved while they stay frozen."""
        return set()

    def prepare_to_finetune(self) -> int:
        """Take the settings that suit a short run from trained weights, and give its batch size."""
        self.learning_rate *= self.card.finetuning.get("rate_share", 0.5)
        return self.card.finetuning.get("batch_size", 8)

    def calibrate(self, pages: CalibrationPages) -> None:
        calibrate_threshold(self, pages)

    @classmethod
    def published(cls, tag: str, **options: Any) -> Self:
        """The weights behind one of the registry entry's tags."""
        raise NotImplementedError

    @classmethod
    def how_to_get(cls) -> str | None:
        """Where trained weights are and on what terms, if the registry entry's tags do not say enough."""
        return None

    # What users call

    @property
    def purpose(self) -> str:
        """What it was trained for, in a line."""
        trained_on = ", ".join(part["name"] for part in (self.card.training or {}).get("data", ()))
        summary = entries()[name_of(type(self))].summary
        return self.card.about.get("purpose") or summary + (f"; trained on {trained_on}" if trained_on else "")

    def ready(self, device: str | torch.device | None = None, precision: str = "auto") -> Self:
        """Move to a device and choose the precision."""
        self.inference.place(self, device, precision)
        return self.eval()

    @property
    def frozen(self) -> Any:
        """The network as tuned for inference, rebuilt whenever its weights have changed."""
        return self.inference.tuned(self.network, self.device, self.packs)

    def run[T](
        self, function: Callable[..., tuple[Tensor, ...]], items: Iterable[tuple[T, Arrays]]
    ) -> Iterator[tuple[T, Arrays]]:
        """Apply a batch function to a stream of (tag, inputs), giving (tag, outputs)."""
        return run_batched(function, items, self.device, self.inference)

    def detect(self, image: PathLike | Page | np.ndarray | Image.Image, page: int | None = None) -> Prediction:
        """Judge one page, of any size. Give the file where there is one: its JPEG data is evidence."""
        return self.detect_many([as_page(image, page)])[0]

    def detect_many(self, pages: Sequence[Page]) -> list[Prediction]:
        """Judge several pages, with their windows sharing batches."""
        return [self._judged(page, found) for page, found in zip(pages, self.analyse(pages), strict=True)]

    def _judged(self, page: Page, found: Prediction) -> Prediction:
        """Each step reads the verdict that the last one left."""
        found = dataclasses.replace(found, threshold=self.card.threshold)
        found = dataclasses.replace(found, obstacle=self.obstacle(page, found))
        return dataclasses.replace(found, notes=[*found.notes, *find_caveats(page, found)])

    @property
    def config(self) -> dict[str, Any]:
        return json.loads(json.dumps({key: value for key, value in self.hparams.items() if key[0] != "_"}))

    def digest(self) -> str:
        """Changes with anything that changes a prediction: weights, configuration or threshold."""
        parts = [type(self).__name__, self.config, self.card.threshold, tensors_digest(own_state(self))]
        return digest(json.dumps(parts, sort_keys=True).encode())

    def files(self, half: bool = False) -> dict[str, bytes]:
        """What `save` writes, by name."""
        return weights_files(name_of(type(self)), self.config, own_state(self), self.card, half)

    def save(self, folder: PathLike, half: bool = False) -> None:
        """`half` stores matrices and kernels as float16; statistics could overflow it."""
        for name, content in self.files(half).items():
            write_file(Path(folder, name), content)

    # What Lightning calls

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.views(augment=True)  # refuses a training-free detector before any work is done
            if self._trainer and self.trainer.precision in ("16-true", "bf16-true", "64-true"):
                raise UserError(
                    f"weights must stay float32; set the precision to bf16-mixed, not {self.trainer.precision}"
                )
            if not self.has_weights:
                self.initialise()
                self.has_weights = True
            self.train().network.to(memory_format=torch.channels_last)
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d) and module.affine and not module.weight.requires_grad:
                    module.eval()  # or a frozen layer's statistics would drift

    def teardown(self, stage: str) -> None:
        self._compiled_losses = None  # it cannot be pickled

    def configure_callbacks(self) -> Sequence["Callback"]:
        from .training.finishing import callbacks_of_a_run

        return callbacks_of_a_run(self.trainer)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return Optimiser(self.stages(), self.learning_rate, self.weight_decay, self.muon)

    def _checked_losses(self, batch: Batch) -> Step:
        return checked_step(self.losses, self.network, batch, type(self).__name__)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        if not self._checked:
            (losses, _), self._checked = self._checked_losses(batch), True
        elif self.inference.compiled:
            self._compiled_losses = self._compiled_losses or compiled_or_plain(type(self).losses, self.inference)
            losses, _ = self._compiled_losses(self, batch)
        else:
            losses, _ = self.losses(batch)
        total = torch.stack(list(losses.values())).sum()
        if self._trainer:
            self.log_dict({f"train/{name}": loss for name, loss in losses.items() if name != "loss"})
            # A value for the bar is read at every step, which waits for a GPU, even if there is no bar.
            self.log("train/loss", total, prog_bar=self.trainer.progress_bar_callback is not None)
        return total

    def on_train_epoch_end(self) -> None:
        claim_unfrozen(self)

    @functools.cached_property
    def _scores(self) -> "Scores":
        """Of the validation or test that is under way."""
        from .training.scores import Scores

        return Scores().to(self.device)

    def _log_scores(self, names: dict[str, str], prog_bar: bool) -> None:
        self.log_dict(self._scores.computed(self.trainer.strategy, names), prog_bar=prog_bar)
        del self._scores

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        if batch:
            losses, logits = self.losses(batch) if self._checked else self._checked_losses(batch)
            self._scores.add_views(torch.stack(list(losses.values())).sum(), logits, batch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores({"loss": "val/loss", "pooled_f1": "val/score", "image_auc": "val/score"}, prog_bar=True)

    def predict_step(self, batch: Sequence[Example]) -> list[Prediction]:
        return self.detect_many([example.page for example in batch])

    def test_step(self, batch: Sequence[Example]) -> None:
        for prediction, example in zip(self.predict_step(batch), batch, strict=True):
            self._scores.add_page(prediction, example)

    def on_test_epoch_end(self) -> None:
        names = "pixel_f1", "image_auc", "false_alarm_rate"
        self._log_scores({name: f"test/{name}" for name in names}, prog_bar=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        from .training.averaging import store_average

        store_average(self.trainer, checkpoint)
        checkpoint["state_dict"] = own_state(self, checkpoint["state_dict"])
        checkpoint["card"] = dataclasses.asdict(self.card)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["state_dict"] = with_borrowed(self, checkpoint["state_dict"])
        self.card = Card(**checkpoint["card"]) if "card" in checkpoint else self.card
