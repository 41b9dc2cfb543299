"""Scoring one split: each image is decoded once, shown to every model, and reduced to records."""

import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.hashing import content_hashes, digest
from ...datamodules.common.progress import in_threads, track
from ...datamodules.manifests.manifest import content_digests
from ...datamodules.manifests.samples import Example, Problem, Sample, load_example
from ...zoo.context import ContextFinder, enhance, read_context
from ...zoo.prediction import Prediction
from ..metrics.records import measure
from ..protocols.named import Protocol
from ..protocols.preparation import prepare
from ..protocols.robustness import degrade
from .costs import measuring
from .journal import Entry, Journal, MapCache
from .models import LiveModel, SavedModel, Scored


class Variant(NamedTuple):
    """One way of scoring an image: as it is, degraded, or with its map enhanced."""

    study: str = ""
    name: str = ""
    level: float = 0

    @property
    def condition(self) -> "Variant":
        """The variant whose input the model sees."""
        return self if self.study == "robustness" else CLEAN


CLEAN = Variant()
_GPU_BATCH_PIXELS = 32_000_000  # of images at once, so that small ones fill the batches of windows together


@dataclass
class _Shown:
    """One sample under one condition, as the protocol shows it to a model."""

    sample: Sample
    condition: Variant
    parts: list[Example]
    note: str
    oracle: np.ndarray | None
    untouched: bool
    """Whether the model sees the file's own pixels, so that its map serves other protocols too."""


def _key(*parts: object) -> str:
    return digest(json.dumps(parts).encode())


class Scoring:
    def __init__(
        self,
        samples: Sequence[Sample],
        models: Sequence[Scored],
        protocol: Protocol,
        variants: Sequence[Variant],
        cache: Path,
        maps: MapCache,
        judge: str,
        finder: Callable[[], ContextFinder],
        device: torch.device,
    ) -> None:
        self.samples, self.models, self.protocol = (sorted(samples, key=lambda s: s.id), models, protocol)
        self.variants, self.maps, self.judge, self.finder = variants, maps, judge, finder
        self.gpu = device if device.type == "cuda" else None
        self.contents = content_digests(self.samples)
        self._hashes = content_hashes(path for s in self.samples for path in (s.image, s.context) if path)
        for model in models:
            model.assign(self.samples)
        self.journals = {c.name: Journal(cache / _key(c.key, asdict(protocol))) for c in models}

    def variants_of(self, model: Scored) -> list[Variant]:
        """Saved predictions cannot be made again on a degraded image."""
        return [variant for variant in self.variants if variant.condition == CLEAN or isinstance(model, LiveModel)]

    def key(self, sample: Sample, variant: Variant) -> str:
        context = {"oracle": self._hashes.get(sample.context or ""), "predicted": self.judge}.get(variant.name)
        return _key(sample.id, sample.forged, self.contents[sample.id], variant, context)

    def _load(self, sample: Sample) -> tuple[Sample, Example | Problem, np.ndarray | None]:
        try:
            example = load_example(sample)
            wanted = any(variant.name == "oracle" for variant in self.variants)
            return sample, example, read_context(sample.context, example.page) if wanted else None
        except FileError as error:
            return sample, Problem.unreadable(sample, error), None

    def _show(self, sample: Sample, example: Example, condition: Variant, oracle: np.ndarray | None = None) -> _Shown:
        viewed = (
            example
            if condition == CLEAN
            else degrade(example, condition.name, condition.level, self.contents[sample.id])
        )
        parts = prepare(viewed, sample.qualities, self.protocol)
        return _Shown(sample, condition, parts, example.note, oracle, parts[0].page is example.page)

    def _predict(self, model: Scored, batch: Sequence[_Shown]) -> list[tuple[list[Prediction], Entry | None]]:
        if isinstance(model, SavedModel):
            if any(len(shown.parts) > 1 for shown in batch):
                raise UserError(f"the {self.protocol.name} protocol cuts these images up, so --predictions cannot join")
            return [([model.saved.predict(shown.sample, shown.parts[0].page.shape)], None) for shown in batch]
        keys = [_key(model.key, self._hashes.get(shown.sample.image), shown.sample.page) for shown in batch]
        saved = [self.maps.load(key) if shown.untouched else None for key, shown in zip(keys, batch, strict=True)]
        pages = [part.page for shown, hit in zip(batch, saved, strict=True) if not hit for part in shown.parts]
        with measuring(model.detector.device) as spent:
            fresh = iter(model.detector.detect_many(pages) if pages else ())
        answers: list[tuple[list[Prediction], Entry | None]] = []
        for shown, key, hit in zip(batch, keys, saved, strict=True):
            if hit:
                answers.append(([hit[0]], hit[1]))
                continue
            size = sum(part.page.pixels.size for part in shown.parts)
            cost = spent | {"seconds": spent["seconds"] * size / sum(p.pixels.size for p in pages), "pixels": size // 3}
            answers.append(([next(fresh) for _ in shown.parts], cost))
            if shown.untouched:
                self.maps.save(key, answers[-1][0][0], cost)
        return answers

    def _score(self, batch: Sequence[_Shown], done: dict[str, set[str]]) -> None:
        @functools.cache
        def context(index: int, name: str) -> np.ndarray:
            shown = batch[index]
            if not shown.untouched:
                raise UserError(f"the {self.protocol.name} protocol changes the images, so --context cannot join")
            return self.finder()(shown.parts[0].page) if name == "predicted" or shown.oracle is None else shown.oracle

        for model in self.models:
            todo = {
                index: self._missing(model, shown.sample, done, shown.condition) for index, shown in enumerate(batch)
            }
            todo = {index: variants for index, variants in todo.items() if variants}
            answers = self._predict(model, [batch[index] for index in todo])
            for (index, variants), (predictions, cost) in zip(todo.items(), answers, strict=True):
                shown, masks = batch[index], [part.mask for part in batch[index].parts]
                for variant in variants:
                    scored = predictions
                    if variant.study == "context":
                        scored = [enhance(predictions[0], context(index, variant.name), variant.level)]
                    try:
                        record = measure(scored, masks, shown.sample.forged, self.protocol, self.gpu)
                    except UserError as error:
                        raise UserError(f"{model.name} on {shown.sample.id}: {error}") from error
                    entry = {"record": record, "cost": cost, "note": shown.note}
                    self.journals[model.name].append(self.key(shown.sample, variant), entry)

    def _missing(
        self, model: Scored, sample: Sample, done: dict[str, set[str]], condition: Variant | None = None
    ) -> list[Variant]:
        variants = [variant for variant in self.variants_of(model) if condition in (None, variant.condition)]
        return [variant for variant in variants if self.key(sample, variant) not in done[model.name]]

    def run(self, rank: int, processes: int, workers: int | None) -> list[Problem]:
        """Score what is missing of this process's share. Returns the samples that could not be read."""
        done = {name: set(journal.read()) for name, journal in self.journals.items()}
        share = [s for s in self.samples[rank::processes] if any(self._missing(c, s, done) for c in self.models)]
        unreadable: list[Problem] = []

        def inputs() -> Iterator[_Shown]:
            for sample, example, oracle in track(in_threads(self._load, share, workers), "Scoring", len(share)):
                if isinstance(example, Problem):
                    unreadable.append(example)
                    continue
                wanted = (variant.condition for c in self.models for variant in self._missing(c, sample, done))
                yield from (self._show(sample, example, condition, oracle) for condition in dict.fromkeys(wanted))

        for batch in _batched(inputs(), _GPU_BATCH_PIXELS if self.gpu else 0):
            self._score(batch, done)
        return unreadable

    def illustrate(self, model: Scored, sample: Sample) -> tuple[Example, Prediction]:
        """The sample as scored, or its most tampered patch, with the prediction."""
        shown = self._show(sample, load_example(sample), CLEAN)
        shown.parts = [max(shown.parts, key=lambda part: 0 if part.mask is None else np.count_nonzero(part.mask))]
        return shown.parts[0], self._predict(model, [shown])[0][0][0]


def _batched(inputs: Iterable[_Shown], pixels: int) -> Iterator[list[_Shown]]:
    batch: list[_Shown] = []
    for shown in inputs:
        batch.append(shown)
        if sum(part.page.pixels.size for held in batch for part in held.parts) >= 3 * pixels:
            yield batch
            batch = []
    if batch:
        yield batch
