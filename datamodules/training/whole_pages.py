"""Whole pages, for setting thresholds and for testing."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch.utils.data import Dataset

from ..common.errors import FileError
from ..common.progress import in_threads, log
from ..curation.splits import assign_groups
from ..forge.draft import Forging
from ..manifests.samples import Example, Sample, load_example
from .sampling import FEWEST_PAGES

FEWEST_IN_A_HURRY = 3


def spread_over_groups(samples: list[Sample], rng: np.random.Generator) -> list[Sample]:
    """Shuffled, with every group's first sample before any group's second."""
    turns: Counter[str] = Counter()
    ranked = []
    for index in rng.permutation(len(samples)):
        turns[samples[index].group] += 1
        ranked.append((turns[samples[index].group], samples[index]))
    return [sample for _, sample in sorted(ranked, key=lambda pair: pair[0])]


def _readable(sample: Sample) -> Example | None:
    try:
        return load_example(sample)
    except FileError as error:
        log.warning("skipped %s", error)
        return None


@dataclass
class TestPages(Dataset[list[Example]]):
    """Each item holds one page, or none if it is unreadable or past the end."""

    samples: list[Sample]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> list[Example]:
        return list(filter(None, map(_readable, self.samples[index : index + 1])))


@dataclass(frozen=True)
class CalibrationPages:
    sets: list[list[Sample]]
    """The validation samples of each data set."""
    limit: int = 128
    forging: Forging | None = None
    seed: int = 0
    seconds: float = math.inf
    """A pass over the examples ends after this long, the caller's work on them included."""

    def groups(self, with_forged: bool = True) -> set[str]:
        return {sample.group for part in self.sets for sample in part if with_forged or not sample.forged}

    def halves(self) -> list["CalibrationPages"]:
        half = assign_groups(list(itertools.chain(*self.sets)), {"a": 1, "b": 1}, self.seed)
        parts = ([[s for s in part if half[s.group] == name] for part in self.sets] for name in "ab")
        return [replace(self, sets=sets, seconds=self.seconds / 2) for sets in parts]

    def examples(self, forged: bool, localised: bool = False) -> Iterator[Example]:
        """Up to `limit` pages of one label, spread over the groups.

        If forging is on, it makes forgeries for each set that holds none, and a few authentic pages are
        saved again under other compressions. As many of those are varied as in training.
        """
        rng, started = np.random.default_rng(self.seed), time.monotonic()
        sets = [[sample for sample in part if sample.localised or not localised] for part in self.sets]
        own = spread_over_groups([sample for part in sets for sample in part if sample.forged == forged], rng)
        bare = [sample for part in sets if not any(s.forged for s in part) for sample in part]
        sources = (spread_over_groups(bare, rng) if forged else own) if self.forging else []
        wanted = min(max(len(sources), FEWEST_PAGES), self.limit) - len(own)
        samples = own[: self.limit] + list(itertools.islice(itertools.cycle(sources), max(wanted, 0)))

        def make(number: int) -> Example | None:
            example, rng = _readable(samples[number]), np.random.default_rng([self.seed, forged, number])
            if example is None or self.forging is None:
                return example
            if number >= len(own):
                draft = self.forging.draft(example, None, rng)
                return draft.forged(example.page.pixels.view) if forged else draft.authentic()
            varied = not forged and rng.random() < self.forging.variety
            return replace(self.forging, variety=1).draft(example, None, rng).authentic() if varied else example

        # Against the clock, pages made ahead might be wasted.
        made = in_threads(make, range(len(samples)), 0 if self.seconds < math.inf else None)
        for done, example in enumerate(filter(None, made), 1):
            yield example
            if done >= FEWEST_IN_A_HURRY and (time.monotonic() - started) * (done + 1) / done > self.seconds:
                return
