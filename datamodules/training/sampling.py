"""Drawing training pages. A draw depends on its number and the seed alone."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from torch.utils.data import Dataset, DistributedSampler

from ..common.errors import FileError, UserError
from ..common.progress import log
from ..forge.draft import Forging
from ..forge.forger import pick
from ..manifests.samples import Example, Sample, load_example
from .views import View, Views

_ATTEMPTS, _SETS_TRIED = 8, 12
FEWEST_PAGES = 40
"""With fewer validation pages than this, each is forged or saved in several ways."""


def collate(pages: list[list[View]]) -> dict[str, torch.Tensor]:
    views = [view for page in pages for view in page]
    return {key: torch.from_numpy(np.stack([view[key] for view in views])) for key in views[0]} if views else {}


class DrawNumbers(DistributedSampler[int]):
    """This process's draw numbers. They go on from the draws that it has `used`, so a resumed run repeats none."""

    def __init__(self, per_epoch: int, replicas: int, rank: int, used: Callable[[], int] = lambda: 0) -> None:
        super().__init__(range(per_epoch * replicas), replicas, rank, shuffle=False)  # type: ignore[arg-type]
        self.used = used

    def __iter__(self) -> Iterator[int]:
        start = self.used() * self.num_replicas
        return iter(range(start + self.rank, start + self.total_size, self.num_replicas))


class Share(DistributedSampler[int]):
    """This process's indices. They run past the end where Lightning's sampler would score some twice."""

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.rank, self.total_size, self.num_replicas))


class Pool:
    """The samples of one data set, by label."""

    def __init__(self, samples: Sequence[Sample], views: Views) -> None:
        self.forged = [s for s in samples if s.forged and (s.localised or not views.needs_mask)]
        self.authentic = [sample for sample in samples if not sample.forged]
        self._twins = defaultdict(list)
        for sample in self.authentic if views.paired else ():
            self._twins[sample.group].append(sample)

    def twins(self, sample: Sample) -> list[Sample]:
        """Authentic samples to set beside a forged one, the closest available."""
        group = self._twins.get(sample.group, [])
        return [twin for twin in group if twin.pair == sample.pair] or group or self.authentic


def _size(example: Example) -> int:
    # An authentic page's mask is never written, so it takes no memory.
    return example.page.pixels.nbytes * (3 + example.forged) // 3 + len(example.page.jpeg or b"")


@dataclass
class PageSource(Dataset[Any]):
    pools: list[Pool]
    views: Views
    seed: int
    cache_bytes: int
    forging: Forging | None = None

    def __post_init__(self) -> None:
        self._cache: LRUCache[tuple[str, str], Example] = LRUCache(self.cache_bytes, _size)
        self._reported: set[str] = set()
        self._forged = [sample for pool in self.pools for sample in pool.forged]
        self._authentic = [sample for pool in self.pools for sample in pool.authentic]

    def _load(self, sample: Sample) -> Example:
        key = sample.image, sample.id
        if (example := self._cache.get(key)) is None:
            example = load_example(sample)
            if self.views.needs_mask and example.mask is None:
                raise FileError(sample.image, example.note)
            if _size(example) <= self.cache_bytes:
                self._cache[key] = example
        return example

    def _load_any(self, samples: Sequence[Sample], rng: np.random.Generator) -> Example:
        return self._load(pick(rng, samples))

    def _forge(self, pool: Pool, sample: Sample, rng: np.random.Generator, edit: bool) -> list[View]:
        """Authentic pages take this path too, so that its compressions never tell the label."""
        assert self.forging is not None
        forging, side = self.forging, self.views.excerpt_side
        draft = forging.draft(self._load(sample), side, rng)
        if not edit:
            return self.views(draft.authentic(), rng)
        forged = draft.forged(lambda: forging.excerpt(self._load_any(pool.authentic, rng), side, rng))
        return self.views(forged, rng, draft.authentic() if self.views.paired else None) if forged else []

    def _pair(self, pool: Pool, sample: Sample, rng: np.random.Generator) -> list[View]:
        """The other sets stand in for a label that this one lacks."""
        if not (partners := (pool.twins(sample) or self._authentic) if sample.forged else self._forged):
            return []
        own, partner = self._load(sample), self._load_any(partners, rng)
        return self.views(own, rng, partner) if sample.forged else self.views(partner, rng, own)

    def views_of(self, pool: Pool, sample: Sample, rng: np.random.Generator, forge: bool, edit: bool) -> list[View]:
        """No views if the sample cannot be used; an unreadable file is reported once."""
        try:
            if forge:
                return self._forge(pool, sample, rng, edit)
            return self._pair(pool, sample, rng) if self.views.paired else self.views(self._load(sample), rng)
        except FileError as error:
            if error.path not in self._reported:
                self._reported.add(error.path)
                log.warning("skipped %s", error)
            return []


@dataclass
class TrainingPages(PageSource):
    weights: Sequence[float] = (1,)
    forge_share: float = 0
    per_epoch: int = 1

    def __len__(self) -> int:
        """For Lightning's `overfit_batches`. Draws go on past it."""
        return self.per_epoch

    def _from_set(self, pool: Pool, rng: np.random.Generator) -> list[View]:
        """A failed attempt changes the page alone, or the sets and labels that seldom fail would get too much."""
        forge = bool(self.forging and pool.authentic) and (not pool.forged or rng.random() < self.forge_share)
        wanted = self.views.paired or rng.random() < self.views.forged_share
        for forged in (wanted, not wanted):
            made = forge and (forged or not self.views.paired)
            samples = pool.forged if forged and not made else pool.authentic
            for _ in range(_ATTEMPTS if samples else 0):
                if views := self.views_of(pool, pick(rng, samples), rng, made, forged):
                    return views
        return []

    def __getitem__(self, draw: int) -> list[View]:
        rng = np.random.default_rng([self.seed, draw])
        for number in rng.choice(len(self.pools), _SETS_TRIED, p=np.divide(self.weights, sum(self.weights))):
            if views := self._from_set(self.pools[number], rng):
                return views
        raise UserError("one training page after another was unusable; run `forgeryzoo audit` on the data")


@dataclass
class ValidationPages(PageSource):
    """The same batches at every validation, however many devices share them."""

    limit: int = 128
    per_batch: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        pages = []
        for pool in self.pools:
            if self.forging and not pool.forged:
                edits = (True,) if self.views.paired else (True, False)
                made = [(pool, sample, True, edit) for sample in pool.authentic for edit in edits]
                pages += made * -(-FEWEST_PAGES // max(len(made), 1))
            else:
                samples = (pool.forged or pool.authentic) if self.views.paired else pool.forged + pool.authentic
                pages += [(pool, sample, False, False) for sample in samples]
        pages = [pages[at] for at in np.random.default_rng(self.seed).permutation(len(pages))]
        # The labels take turns, so that the limit never leaves out a rare one.
        labels = ([page for page in pages if (page[1].forged or page[3]) == forged] for forged in (True, False))
        self._pages = [page for turn in itertools.zip_longest(*labels) for page in turn if page][: self.limit]
        self._kept: dict[int, list[View]] = {}
        self._room = self.cache_bytes

    def _views(self, number: int) -> list[View]:
        """Kept while there is room, since reading and forging cost more than validating does."""
        if (views := self._kept.get(number)) is None:
            pool, sample, forge, edit = self._pages[number]
            views = self.views_of(pool, sample, np.random.default_rng([self.seed, number]), forge, edit)
            views = [{key: np.array(value) for key, value in view.items()} for view in views]  # or crops hold pages
            self._room -= sum(value.nbytes for view in views for value in view.values())
            if self._room >= 0:
                self._kept[number] = views
            if len(self._kept) == len(self._pages):
                self._cache.clear()
        return views

    def has_forgery(self) -> bool:
        return any(self._views(n) for n, (_, sample, _, edit) in enumerate(self._pages) if sample.forged or edit)

    def __len__(self) -> int:
        return -(-len(self._pages) // self.per_batch)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        numbers = range(len(self._pages))[index * self.per_batch : (index + 1) * self.per_batch]
        return collate([self._views(number) for number in numbers])
