"""The one datamodule that feeds every detector."""

import math
import os
from dataclasses import replace
from typing import Any

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, Sampler

from .common.errors import UserError, choose
from .common.hashing import content_hashes
from .common.progress import log
from .curation.splits import assign_groups
from .forge import FORGERS
from .forge.draft import Forging
from .layouts import open_data
from .manifests.manifest import Manifest
from .manifests.samples import Sample
from .training.sampling import DrawNumbers, Pool, Share, TrainingPages, ValidationPages, collate
from .training.views import Views
from .training.whole_pages import CalibrationPages, TestPages
from .training.workers import default_workers, loader_options


def _with_validation(manifest: Manifest, seed: int) -> Manifest:
    """Validation data comes out of training if need be, and never out of the test split."""
    if "train" not in manifest.splits:
        raise UserError(f"{manifest.name} has no train split; make one with `forgeryzoo split`")
    splits_of: dict[str, str | None] = {}
    for sample in manifest.samples:
        if splits_of.setdefault(sample.group, sample.split) != sample.split:
            raise UserError(f"{manifest.name}: group '{sample.group}' lies in two splits; run `forgeryzoo split`")
    if "val" in manifest.splits:
        return manifest
    training = manifest.select("train").samples
    groups = assign_groups(training, {"train": 0.9, "val": 0.1}, seed)
    return replace(manifest, samples=[replace(sample, split=groups[sample.group]) for sample in training])


class ForgeryDataModule(LightningDataModule):
    def __init__(
        self,
        path: str | list[str],
        weights: list[float] | None = None,
        batch_size: int = 16,
        steps_per_epoch: int = 200,
        forge: str | None = None,
        forge_share: float = 0.5,
        variety: float = 0.5,
        validation_pages: int = 128,
        workers: int | None = None,
        cache_mb: int = 2048,
        seed: int | None = None,
        assets: str | None = None,
        passed_on: float | None = None,
    ) -> None:
        """Draws random training pages and hands them to the views that the detector asks for.

        Args:
            path: A data set with a train split, or several.
            weights: How often each set is drawn from; equally by default.
            batch_size: Views in a step, on each device.
            steps_per_epoch: Steps between validations.
            forge: `documents`, `photos` or `faces`, to forge authentic training pages on the fly.
            forge_share: The share of pages forged on the fly, in a set that has forgeries of its own.
            variety: The share of those that are first rescaled, marked, or made to look like another device's.
            validation_pages: The most pages used in one validation.
            workers: Loader processes for each device; by default, on Linux, the cores that training leaves free.
            cache_mb: Memory for decoded pages, over all workers.
            seed: Decides every draw and forgery; by default that of `seed_everything`, or 0.
            assets: A folder of fonts to type with, and of objects to paste, as PNG files with transparency.
            passed_on: The share of forged pages and twins that are saved again or rescaled; about half by default.
        """
        super().__init__()
        self.paths = path if isinstance(path, list) else [path]
        self.weights = weights or [1.0] * len(self.paths)
        if len(self.weights) != len(self.paths) or min(self.weights) <= 0:
            raise UserError("data.weights needs one positive number for each data.path")
        if min(batch_size, steps_per_epoch, validation_pages) < 1:
            raise UserError("data.batch_size, data.steps_per_epoch and data.validation_pages must be at least 1")
        if not all(0 <= share <= 1 for share in (forge_share, variety, passed_on or 0)):
            raise UserError("data.forge_share, data.variety and data.passed_on are shares, from 0 to 1")
        self.batch_size, self.steps_per_epoch, self.validation_pages = (batch_size, steps_per_epoch, validation_pages)
        forger = choose("data.forge", forge, FORGERS).with_assets(assets) if forge else None
        self.forging = Forging(forger, variety, passed_on) if forger else None
        self.forge_share, self.workers, self.cache_mb = forge_share, workers, cache_mb
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        self._opened: list[Manifest] = []
        self.manifests: list[Manifest] = []
        self.calibration_seconds = math.inf
        """How long one pass over the calibration pages may take."""
        self._resumed_at = 0

    @classmethod
    def of(cls, manifest: Manifest, **options: Any) -> "ForgeryDataModule":
        """From a split that is in memory."""
        data = cls(manifest.name, **options)
        data._opened = [manifest]
        return data

    def setup(self, stage: str) -> None:
        self._resumed_at = 0
        self._opened = self._opened or list(map(open_data, self.paths))
        if stage in ("fit", "validate"):
            self.manifests = self.manifests or [_with_validation(manifest, self.seed) for manifest in self._opened]
        for problem in (problem for manifest in self._opened for problem in manifest.problems):
            log.warning("%s", problem)

    def samples(self, split: str) -> list[Sample]:
        return [sample for manifest in self.manifests for sample in manifest.select(split).samples]

    def _batches_used(self) -> int:
        assert self.trainer is not None
        # A loader may start before Lightning has restored its own count.
        return max(self.trainer.fit_loop.epoch_loop.batch_progress.total.ready, self._resumed_at)

    def state_dict(self) -> dict[str, Any]:
        return {"batches": self._batches_used()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._resumed_at = state_dict["batches"]

    def _on_gpu(self) -> bool:
        return self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"

    def _worker_count(self) -> int:
        devices = self.trainer.num_devices if self.trainer else 1
        return default_workers(devices, self._on_gpu()) if self.workers is None else self.workers

    def _source(self, split: str, views: Views) -> dict[str, Any]:
        pools = [Pool(manifest.select(split).samples, views) for manifest in self.manifests]
        share = 0.75 if split == "train" else 0.25
        cache_bytes = int(share * self.cache_mb * 2**20) // max(self._worker_count(), 1)
        return {"pools": pools, "views": views, "seed": self.seed, "cache_bytes": cache_bytes, "forging": self.forging}

    def training_pages(self, views: Views) -> TrainingPages:
        pages = TrainingPages(**self._source("train", views), weights=self.weights, forge_share=self.forge_share)
        forged, authentic = (sum(len(getattr(pool, name)) for pool in pages.pools) for name in ("forged", "authentic"))
        if unmasked := len(self.samples("train")) - forged - authentic:
            log.warning("left out %d forged training images without a mask, which this detector needs", unmasked)
        if not forged and not (self.forging and authentic):
            needed = "forged images with masks" if views.needs_mask else "forged images"
            raise UserError(f"the train split has no {needed}; add some, or set data.forge")
        if not authentic and not views.needs_mask:
            raise UserError("the train split has no authentic images, which this detector needs; add some")
        return pages

    def _views(self, augment: bool) -> Views:
        assert self.trainer is not None
        return self.trainer.lightning_module.views(augment)  # type: ignore[operator]

    def _pages_per_batch(self, views: Views) -> int:
        return max(self.batch_size // views.count, 1)

    def _loader(self, dataset: Dataset[Any], sampler: Sampler[int] | None = None, **options: Any) -> DataLoader:
        assert self.trainer is not None
        sampler = sampler or Share(dataset, self.trainer.world_size, self.trainer.global_rank)
        options = {"batch_size": None} | loader_options(self._worker_count()) | options
        return DataLoader(dataset, sampler=sampler, pin_memory=self._on_gpu(), **options)

    def test_dataloader(self) -> DataLoader:
        """Whole pages of the test split, or of all of a set that has no splits."""
        parts = [manifest.select("test" if manifest.splits else "all") for manifest in self._opened]
        return self._loader(TestPages([sample for part in parts for sample in part.samples]))

    predict_dataloader = test_dataloader

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Whole pages stay where they are, since a detector moves them window by window."""
        return batch if isinstance(batch, list) else super().transfer_batch_to_device(batch, device, dataloader_idx)

    def calibration_pages(self) -> CalibrationPages:
        sets = [manifest.select("val").samples for manifest in self.manifests]
        return CalibrationPages(sets, self.validation_pages, self.forging, self.seed, self.calibration_seconds)

    def train_dataloader(self) -> DataLoader:
        assert self.trainer is not None
        pages = self.training_pages(self._views(augment=True))
        per_batch = self._pages_per_batch(pages.views)
        pages.per_epoch, place = self.steps_per_epoch * per_batch, (self.trainer.world_size, self.trainer.global_rank)
        numbers = DrawNumbers(pages.per_epoch, *place, used=lambda: self._batches_used() * per_batch)
        return self._loader(pages, numbers, batch_size=per_batch, collate_fn=collate)

    def val_dataloader(self) -> DataLoader:
        views = self._views(augment=False)
        sizes: dict[str, Any] = {"limit": self.validation_pages, "per_batch": self._pages_per_batch(views)}
        pages = ValidationPages(**self._source("val", views) | sizes)
        if not pages.has_forgery():
            lack = "forged images with masks" if views.needs_mask else "forged images"
            mend = (
                ", and none could be made of its pages; add some" if self.forging else "; add some, or set data.forge"
            )
            raise UserError(f"the validation split has no {lack}{mend}")
        return self._loader(pages)

    def provenance(self) -> dict[str, Any]:
        """What a weights card says of the data: validation counts too, as it picks weights and thresholds."""
        samples = self.samples("train") + self.samples("val")
        hashes = content_hashes(sample.image for sample in samples)
        return {
            "data": [
                {"name": m.name, "synthetic": m.synthetic, "train": m.select("train").fingerprint()}
                for m in self.manifests
            ],
            "sources": sorted({*hashes.values(), *(sample.origin for sample in samples if sample.origin)}),
        }
