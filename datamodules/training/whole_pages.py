"""Whole pages, for setting thresholds and for testing."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch.utils.data import Dataset

from ..common.errors import FileError
from ..common.progress import log
from ..curation.splits import assign_groups
from ..forge.draft import Forging
from ..manifests.samples import Example, Sample, load_example
from .sampling import FEWEST_PAGES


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


@dataclass
class TestPages(Dataset[list[Example]]):
    """Each item holds one page, or none if it is unreadable or past the end."""

    samples: list[Sample]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> list[Example]:
        return list(_readable(self.samples[index : index + 1]))


@dataclass(frozen=True)
class CalibrationPages:
    sets: list[list[Sample]]
    """The validation samples of each data set."""
    limit: int = 128
    forging: Forging | None = None
    seed: int = 0

    def groups(self, with_forged: bool = True) -> set[str]:
        return {sample.group for part in self.sets for sample in part if with_forged or not sample.forged}

    def halves(self) -> list["CalibrationPages"]:
        half = assign_groups(list(itertools.chain(*self.sets)), {"a": 1, "b": 1}, self.seed)
        return [replace(self, sets=[[s for s in part if half[s.group] == name] for part in self.sets]) for name in "ab"]

    def examples(self, forged: bool, localised: bool = False) -> Iterator[Example]:
        """Up to `limit` pages of one label, spread over the groups.

        If forging is on, it makes forgeries for each set that holds none, and a few authentic pages are
        saved again under other compressions. As many of those are varied as in training.
        """
        rng, sets = (
            np.random.default_rng(self.seed),
            [[s for s in p if s.localised or not localised] for p in self.sets],
        )
        own = _spread_over_groups([sample for part in sets for sample in part if sample.forged == forged], rng)
        for example in _readable(own[: self.limit]):
            varied = not forged and self.forging and rng.random() < self.forging.variety
            yield (
                replace(self.forging, variety=1).draft(example, None, rng).authentic()
                if self.forging and varied
                else example
            )
        if self.forging is None:
            return
        bare = [sample for part in sets if not any(s.forged for s in part) for sample in part]
        sources = _spread_over_groups(bare, rng) if forged else own
        wanted = min(max(len(sources), FEWEST_PAGES), self.limit) - len(own)
        for example in _readable(itertools.islice(itertools.cycle(sources), max(wanted, 0))):
            draft = self.forging.draft(example, None, rng)
            if made := draft.forged(example.page.pixels.view) if forged else draft.authentic():
                yield made
