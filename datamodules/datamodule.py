"""The one datamodule that feeds every detector."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from .cache import content_hashes
from .errors import FileError, UserError, choose
from .forge import FORGERS, Draft
from .layouts import open_data
from .manifest import Manifest
from .progress import log, usable_cores
from .samples import Example, Sample, load_example
from .sampling import FEWEST_PAGES, Draws, Pool, TrainingPages, ValidationPages, collate
from .splits import assign_groups
from .views import Views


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


def _spread_over_groups(samples: list[Sample], rng: np.random.Generator) -> list[Sample]:
    """Shuffled, with every group's first sample before any group's second."""
    turns: Counter[str] = Counter()
    ranked = []
    for index in rng.permutation(len(samples)):
        turns[samples[index].group] += 1
        ranked.append((turns[samples[index].group], samples[index]))
    return [sample for _, sample in sorted(ranked, key=lambda pair: pair[0])]


def _readable(samples: Iterable[Sample]) -> Iterator[Example]:
    for sample in samples:
        try:
            yield load_example(sample)
        except FileError as error:
            log.warning("skipped %s", error)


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
        seed: int = 0,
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
            workers: Loader processes; by default none on up to four cores, where they only compete.
            cache_mb: Memory for decoded pages, over all workers.
            seed: Decides every draw.
        """
        super().__init__()
        self.paths = path if isinstance(path, list) else [path]
        self.weights = weights or [1.0] * len(self.paths)
        if len(self.weights) != len(self.paths) or min(self.weights) <= 0:
            raise UserError("data.weights needs one positive number for each data.path")
        if min(batch_size, steps_per_epoch, validation_pages) < 1:
            raise UserError("data.batch_size, data.steps_per_epoch and data.validation_pages must be at least 1")
        self.batch_size, self.steps_per_epoch, self.validation_pages = (batch_size, steps_per_epoch, validation_pages)
        self.forger, self.forge_share = choose("data.forge", forge, FORGERS) if forge else None, forge_share
        self.variety, self.workers, self.cache_mb, self.seed = variety, workers, cache_mb, seed
        self.manifests: list[Manifest] = []

    @classmethod
    def of(cls, manifest: Manifest, **options: Any) -> "ForgeryDataModule":
        """From a split that is in memory."""
        data = cls(manifest.name, **options)
        data.manifests = [_with_validation(manifest, data.seed)]
        return data

    def setup(self, stage: str) -> None:
        self.manifests = self.manifests or [_with_validation(open_data(path), self.seed) for path in self.paths]
        for manifest in self.manifests:
            for problem in manifest.problems:
                log.warning("%s", problem)

    def samples(self, split: str) -> list[Sample]:
        return [sample for manifest in self.manifests for sample in manifest.select(split).samples]

    def _worker_count(self) -> int:
        devices = self.trainer.num_devices if self.trainer else 1
        cores = usable_cores() // devices
        return self.workers if self.workers is not None else 0 if cores <= 4 else min(cores - 2, 14)

    def _source(self, split: str, views: Views) -> dict[str, Any]:
        pools = [Pool(manifest.select(split).samples, views) for manifest in self.manifests]
        share = 0.75 if split == "train" else 0.25
        cache_bytes = int(share * self.cache_mb * 2**20) // max(self._worker_count(), 1)
        forging = {"forger": self.forger, "forge_share": self.forge_share, "variety": self.variety}
        return {"pools": pools, "views": views, "seed": self.seed, "cache_bytes": cache_bytes, **forging}

    def training_pages(self, views: Views) -> TrainingPages:
        pages = TrainingPages(**self._source("train", views), weights=self.weights)
        forged, authentic = (sum(len(getattr(pool, name)) for pool in pages.pools) for name in ("forged", "authentic"))
        if unmasked := len(self.samples("train")) - forged - authentic:
            log.warning("left out %d forged training images without a mask, which this detector needs", unmasked)
        if not forged and not (self.forger and authentic):
            needed = "forged images with masks" if views.needs_mask else "forged images"
            raise UserError(f"the train split has no {needed}; add some, or set data.forge")
        if not authentic and not views.needs_mask:
            raise UserError("the train split has no authentic images, which this detector needs; add some")
        return pages

    def _views(self, augment: bool) -> Views:
        assert self.trainer is not None
        return self.trainer.lightning_module.views(augment)  # type: ignore[operator]

    def _loader(self, pages: TrainingPages | ValidationPages, **options: Any) -> DataLoader:
        workers = self._worker_count()
        return DataLoader(
            pages,
            max(self.batch_size // pages.views.count, 1),
            collate_fn=collate,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=self.trainer is not None and self.trainer.strategy.root_device.type == "cuda",
            **options,
        )

    def train_dataloader(self) -> DataLoader:
        assert self.trainer is not None
        pages = self.training_pages(self._views(augment=True))
        per_epoch = self.steps_per_epoch * max(self.batch_size // pages.views.count, 1)
        return self._loader(pages, sampler=Draws(per_epoch, self.trainer.world_size, self.trainer.global_rank))

    def val_dataloader(self) -> DataLoader:
        source = self._source("val", self._views(augment=False))
        return self._loader(ValidationPages(**source, limit=self.validation_pages))

    def _in_sets_without(self, forgeries: list[Sample], samples: list[Sample]) -> list[Sample]:
        """The samples of those data sets that hold none of the forgeries."""
        set_of = {sample.image: m.name for m in self.manifests for sample in m.select("val").samples}
        supplied = {set_of.get(sample.image) for sample in forgeries}
        return [sample for sample in samples if set_of.get(sample.image) not in supplied]

    def _draft(self, example: Example, rng: np.random.Generator, vary: bool) -> Draft:
        assert self.forger is not None
        pixels = example.page.pixels
        return Draft(self.forger, self.forger.excerpt(pixels, max(pixels.shape), rng, True) if vary else pixels, rng)

    def calibration_examples(self, samples: list[Sample], forged: bool, varied: bool = False) -> Iterator[Example]:
        """Up to `validation_pages` whole pages of one label, spread over the validation samples' groups.

        If forging is on, it makes forgeries for each set that holds none, and a few authentic pages are
        saved again under other compressions. With `varied`, it also varies as many pages as in training.
        """
        rng = np.random.default_rng(self.seed)

        def vary() -> bool:
            return varied and self.forger is not None and rng.random() < self.variety

        own = _spread_over_groups([sample for sample in samples if sample.forged == forged], rng)
        for example in _readable(own[: self.validation_pages]):
            yield self._draft(example, rng, True).authentic() if not forged and vary() else example
        if self.forger is None:
            return
        sources = _spread_over_groups(self._in_sets_without(own, samples), rng) if forged else own
        wanted = min(max(len(sources), FEWEST_PAGES), self.validation_pages) - len(own)
        for example in _readable(itertools.islice(itertools.cycle(sources), max(wanted, 0))):
            draft = self._draft(example, rng, vary())
            if made := draft.forged(example.page.pixels.view) if forged else draft.authentic():
                yield made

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
