"""Scoring one split: each image is decoded once, shown to every model, and reduced to records."""

import functools
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.hashing import content_hashes, digest
from ...datamodules.common.progress import in_threads, track, usable_cores
from ...datamodules.images.page import Page
from ...datamodules.manifests.manifest import content_digests
from ...datamodules.manifests.samples import Example, Problem, Sample, load_example
from ...zoo.prediction import Prediction
from ..metrics.records import measure
from ..protocols.named import Protocol
from ..protocols.preparation import prepare
from ..protocols.robustness import degrade
from .journal import Entry, Journal, MapCache
from .models import SavedModel, Scored
from .variants import CLEAN, Variant

_GPU_BATCH_PIXELS = 32_000_000  # of images at once, so that small ones fill the batches of windows together


class _Loaded(NamedTuple):
    sample: Sample
    example: Example
    truth: str
    contexts: dict[str, np.ndarray]


@dataclass
class _Shown:
    """One sample under one condition, as the protocol shows it to a model."""

    sample: Sample
    condition: Variant
    parts: list[Example]
    untouched: bool
    """Whether the model sees the file's own pixels, so that its map serves other protocols too."""
    facts: Entry
    contexts: dict[str, np.ndarray]


class _Answer(NamedTuple):
    predictions: list[Prediction]
    cost: Entry | None = None
    cache_key: str | None = None
    """Set if the prediction is new and worth keeping."""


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
        find_context: Callable[[Page], np.ndarray],
    ) -> None:
        self.samples, self.models, self.protocol = (sorted(samples, key=lambda s: s.id), models, protocol)
        self.variants, self.maps, self.judge, self.find_context = variants, maps, judge, find_context
        self.cache, self.contents = cache, content_digests(self.samples)
        self._hashes = content_hashes(path for s in self.samples for path in (s.image, s.context) if path)
        for model in models:
            if isinstance(model, SavedModel):
                model.assign(self.samples)
        self.journals = {c.name: Journal(cache / _key(c.key, asdict(protocol))) for c in models}

    def variants_of(self, model: Scored) -> list[Variant]:
        """Saved predictions cannot be made again on a degraded image."""
        return [variant for variant in self.variants if variant.condition == CLEAN or not isinstance(model, SavedModel)]

    def key(self, sample: Sample, variant: Variant) -> str:
        context = {"oracle": self._hashes.get(sample.context or ""), "predicted": self.judge}.get(variant.name)
        return _key(sample.id, sample.forged, self.contents[sample.id], variant, context)

    def _truth(self, sample: Sample, example: Example) -> str:
        """A digest of the image and its mask's pixels: the same in whatever layout or format the mask is stored."""
        mask = digest(np.packbits(example.mask).tobytes()) if sample.forged and example.mask is not None else None
        qualities = sample.qualities if self.protocol.compression else None
        return _key(self._hashes.get(sample.image), sample.page, sample.forged, mask, qualities)

    def _load(self, sample: Sample) -> _Loaded | Problem:
        try:
            example, contexts = load_example(sample), {}
            if any(variant.name == "oracle" for variant in self.variants):
                from ...zoo.context import read_context

                contexts["oracle"] = read_context(sample.context, example.page)
            return _Loaded(sample, example, self._truth(sample, example), contexts)
        except FileError as error:
            return Problem.unreadable(sample, error)

    def _show(self, loaded: _Loaded, condition: Variant) -> _Shown:
        sample, example, truth, contexts = loaded
        content = self.contents[sample.id]
        viewed = example if condition == CLEAN else degrade(example, condition.name, condition.level, content)
        parts, facts = prepare(viewed, sample.qualities, self.protocol), {"note": example.note, "truth": truth}
        return _Shown(sample, condition, parts, parts[0].page is example.page, facts, contexts)

    def _predict(self, model: Scored, batch: Sequence[_Shown]) -> list[_Answer]:
        if isinstance(model, SavedModel):
            if any(len(shown.parts) > 1 for shown in batch):
                raise UserError(f"the {self.protocol.name} protocol cuts these images up, so --predictions cannot join")
            return [_Answer([model.saved.predict(shown.sample, shown.parts[0].page.shape)]) for shown in batch]
        keys = [
            _key(model.key, self._hashes.get(s.sample.image), s.sample.page) if s.untouched else None for s in batch
        ]
        saved = [self.maps.load(key) if key else None for key in keys]
        pages = [part.page for shown, hit in zip(batch, saved, strict=True) if not hit for part in shown.parts]
        predictions, spent = model.predict(pages) if pages else ([], {})
        fresh, total, answers = iter(predictions), sum(page.pixels.size for page in pages), []
        for shown, key, hit in zip(batch, keys, saved, strict=True):
            if hit:
                answers.append(_Answer([hit[0]], hit[1]))
                continue
            size = sum(part.page.pixels.size for part in shown.parts)
            cost = spent | {"seconds": spent["seconds"] * size / total, "pixels": size // 3}
            answers.append(_Answer([next(fresh) for _ in shown.parts], cost, key))
        return answers

    def _find_contexts(self, shown: _Shown, variants: Sequence[Variant]) -> None:
        for name in {variant.name for variant in variants if variant.study == "context"}:
            if not shown.untouched:
                raise UserError(f"the {self.protocol.name} protocol changes the images, so --context cannot join")
            if name not in shown.contexts:
                shown.contexts[name] = self.find_context(shown.parts[0].page)

    def _measure(
        self, model: Scored, shown: _Shown, answer: _Answer, variants: Sequence[Variant]
    ) -> list[tuple[Journal, str, Entry]]:
        if answer.cache_key and answer.cost:
            self.maps.save(answer.cache_key, answer.predictions[0], answer.cost)
        lines, masks = [], [part.mask for part in shown.parts]
        for variant in variants:
            scored = answer.predictions
            if variant.study == "context":
                from ...zoo.context import enhance

                scored = [enhance(scored[0], shown.contexts[variant.name], variant.level)]
            try:
                record = measure(scored, masks, shown.sample.forged, self.protocol)
            except UserError as error:
                raise UserError(f"{model.name} on {shown.sample.id}: {error}") from error
            entry = {"record": record, "cost": answer.cost, **shown.facts}
            lines.append((self.journals[model.name], self.key(shown.sample, variant), entry))
        return lines

    def _missing(
        self, model: Scored, sample: Sample, done: dict[str, set[str]], condition: Variant | None = None
    ) -> list[Variant]:
        variants = [variant for variant in self.variants_of(model) if condition in (None, variant.condition)]
        return [variant for variant in variants if self.key(sample, variant) not in done[model.name]]

    def _start(
        self, model: Scored, batch: list[_Shown], done: dict[str, set[str]], pool: ThreadPoolExecutor
    ) -> list[Future]:
        """Predict, and leave the measuring to threads."""
        todo = [(shown, self._missing(model, shown.sample, done, shown.condition)) for shown in batch]
        todo = [(shown, variants) for shown, variants in todo if variants]
        for shown, variants in todo:
            self._find_contexts(shown, variants)
        answers = self._predict(model, [shown for shown, _ in todo])
        pairs = zip(todo, answers, strict=True)
        return [pool.submit(self._measure, model, shown, answer, variants) for (shown, variants), answer in pairs]

    def run(self, rank: int, processes: int, workers: int | None) -> list[Problem]:
        """Score what is missing of this process's share. Returns the samples that could not be read."""
        done = {name: set(journal.read()) for name, journal in self.journals.items()}
        share = [s for s in self.samples[rank::processes] if any(self._missing(c, s, done) for c in self.models)]
        on_gpu = any(model.on_gpu for model in self.models)
        unreadable: list[Problem] = []

        def showings() -> Iterator[Callable[[], _Shown]]:
            for loaded in track(in_threads(self._load, share, workers), "Scoring", len(share)):
                if isinstance(loaded, Problem):
                    unreadable.append(loaded)
                    continue
                wanted = (variant.condition for c in self.models for variant in self._missing(c, loaded.sample, done))
                yield from (functools.partial(self._show, loaded, condition) for condition in dict.fromkeys(wanted))

        # Beside a GPU, threads degrade the next batch and measure the last. On a CPU they would only slow the model.
        inputs = in_threads(lambda show: show(), showings(), workers if on_gpu else 0)
        with ThreadPoolExecutor(min(usable_cores(), 16)) as pool:
            batches = _batched(inputs, _GPU_BATCH_PIXELS if on_gpu else 0)
            started = (self._start(model, batch, done, pool) for batch in batches for model in self.models)
            late = (one for one, _ in itertools.pairwise(itertools.chain(started, [[]])))
            for future in itertools.chain.from_iterable(late if on_gpu else started):
                for journal, key, entry in future.result():
                    journal.append(key, entry)
        return unreadable

    def illustrate(self, sample: Sample) -> tuple[Example, dict[str, Prediction]]:
        """The sample as scored, or its most tampered patch, with each model's prediction."""
        shown = self._show(_Loaded(sample, load_example(sample), "", {}), CLEAN)
        shown.parts = [max(shown.parts, key=lambda part: 0 if part.mask is None else np.count_nonzero(part.mask))]
        return shown.parts[0], {model.name: self._predict(model, [shown])[0].predictions[0] for model in self.models}


def _batched(inputs: Iterable[_Shown], pixels: int) -> Iterator[list[_Shown]]:
    batch: list[_Shown] = []
    held = 0
    for shown in inputs:
        batch.append(shown)
        held += sum(part.page.pixels.size for part in shown.parts)
        if held >= 3 * pixels:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch
