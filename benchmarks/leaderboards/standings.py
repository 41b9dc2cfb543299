"""The order of results on the same images by one metric, and the paired tests behind it."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..metrics.formulas import LOWER_IS_BETTER
from ..metrics.records import Record, as_rows
from ..metrics.result_file import Result
from ..metrics.statistics import LEVEL, groups_behind, holm, paired_p_value, replicates, smallest_p_value

_TRIVIAL_DETECTORS = ("AllForged",)
_SEED = re.compile(r"(?<=.)[ ,/_-]+seed[ _=-]?\d+$", re.IGNORECASE)


@dataclass
class Row:
    name: str
    result: Result
    records: list[Record]
    """In an order in which the rows of a board pair up."""
    rank: int | None = None
    """None for a trivial baseline, and if the model cannot give the board's metric."""
    marks: str = ""

    def value(self, metric: str) -> float | None:
        return self.result["metrics"][metric]["value"]

    @property
    def floor(self) -> bool:
        """Whether it ignores the image, and so is no contestant."""
        return self.result["weights"]["detector"] in _TRIVIAL_DETECTORS

    @property
    def model(self) -> str:
        """`mine, seed 0` and `mine-seed1` are runs of one model."""
        return _SEED.sub("", self.name)

    @property
    def label(self) -> str:
        return f"{self.name} {self.marks}".rstrip()


@dataclass
class Comparison:
    better: str
    worse: str
    difference: float
    p_value: float
    too_few: bool
    """Whether there are so few groups of images that no difference could be significant."""

    @property
    def significant(self) -> bool:
        return self.p_value < 1 - LEVEL


@dataclass
class Standing:
    order: list[Row]
    ranks: dict[str, int]
    comparisons: list[Comparison]


def badness(metric: str, value: float) -> float:
    return value if metric in LOWER_IS_BETTER else -value


def _compare(rows: Sequence[Row], metric: str, spreads: np.ndarray, groups: int) -> list[Comparison]:
    """Every pair of the sorted rows, with Holm's correction."""
    values, least = np.array([row.value(metric) for row in rows], float), smallest_p_value(groups)
    each = [
        paired_p_value(values[a] - values[a + 1 :], spreads[a] - spreads[a + 1 :], groups) for a in range(len(rows))
    ]
    p_values = holm(np.nan_to_num(np.concatenate(each), nan=1).tolist())
    return [
        Comparison(rows[a].name, rows[b].name, float(values[a] - values[b]), max(p, least), least >= 1 - LEVEL)
        for (a, b), p in zip(itertools.combinations(range(len(rows)), 2), p_values, strict=True)
    ]


def _ranks(contestants: Sequence[Row], comparisons: Sequence[Comparison]) -> dict[str, int]:
    """A model shares the rank of the best model above it from which it cannot be told apart."""
    apart = {(found.better, found.worse) for found in comparisons if found.significant}
    ranks, leader = {}, None
    for place, row in enumerate(contestants, 1):
        if leader is None or (leader, row.name) in apart:
            leader, ranks[row.name] = row.name, place
        ranks[row.name] = ranks[leader]
    return ranks


def standings(rows: Sequence[Row], metrics: Sequence[str]) -> dict[str, Standing]:
    # Results may group one split differently; the coarsest grouping claims the least.
    groups = min(([record["group"] for record in row.records] for row in rows), key=lambda g: (len(set(g)), g))
    tables = {row.name: as_rows(row.records) for row in rows}
    spreads = {name: replicates(table, groups, metrics) for name, table in tables.items()} if len(rows) > 1 else {}

    def standing(metric: str) -> Standing:
        by_value = sorted(rows, key=lambda row: (badness(metric, row.value(metric) or 0), row.name))
        scored, comparisons = [row for row in by_value if row.value(metric) is not None], []
        if len(scored) > 1:
            behind = groups_behind(metric, tables[scored[0].name], groups)
            comparisons = _compare(scored, metric, np.stack([spreads[row.name][metric] for row in scored]), behind)
        order = sorted(by_value, key=lambda row: (row.floor, row.value(metric) is None))
        return Standing(order, _ranks([row for row in scored if not row.floor], comparisons), comparisons)

    return {metric: standing(metric) for metric in metrics}
