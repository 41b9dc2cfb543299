"""Boards: results on one split under one protocol, ranked by paired tests."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...datamodules.common.errors import unknown
from ...datamodules.common.hashing import digest
from ...datamodules.curation.audit import Shortcut
from ..metrics.formulas import LOWER_IS_BETTER
from ..metrics.records import as_rows
from ..metrics.result_file import Result
from ..metrics.statistics import LEVEL, holm, paired_p_value, replicates

SEEN_MARK = "†"


@dataclass
class Row:
    name: str
    result: Result
    rank: int | None = None
    """None if the model cannot give the board's metric."""

    def value(self, metric: str) -> float | None:
        return self.result["metrics"][metric]["value"]

    @property
    def label(self) -> str:
        return f"{self.name} {SEEN_MARK}" if self.result["seen_in_training"] else self.name


@dataclass
class Comparison:
    better: str
    worse: str
    difference: float
    p_value: float


@dataclass
class Board:
    rows: list[Row]
    metric: str
    comparisons: list[Comparison]

    @property
    def split(self) -> Result:
        return self.rows[0].result["split"]

    @property
    def protocol(self) -> Result:
        return self.rows[0].result["protocol"]

    @property
    def anchor(self) -> str:
        return digest(_board_key(self.rows[0].result).encode())[:10]

    @property
    def title(self) -> str:
        synthetic = ", synthetic forgeries" if self.split["synthetic"] else ""
        return f"{self.split['data']} ({self.split['name']}{synthetic}), {self.protocol['name']} protocol"

    @property
    def subtitle(self) -> str:
        counts = "{forged} forged and {authentic} authentic images in {groups} groups".format(**self.split)
        return f"{counts}; fingerprint {self.split['fingerprint'][:12]}; ranked by {self.metric}."

    @property
    def notes(self) -> list[str]:
        shortcut = Shortcut(self.rows[0].result["shortcut_auc"])
        notes = [] if shortcut.auc is None else [f"Shortcut: {shortcut}."]
        for row in self.rows:
            if seen := row.result["seen_in_training"]:
                notes.append(f"{SEEN_MARK} {row.name} trained on the source of {seen} of these images.")
        if undeclared := [row.name for row in self.rows if not row.result["weights"]["training_data_declared"]]:
            notes.append(f"Training data not declared, so not checked: {', '.join(undeclared)}.")
        if problems := self.rows[0].result["problems"]:
            skipped = sum(problem["skipped"] for problem in problems)
            notes.append(
                f"{skipped} skipped and {len(problems) - skipped} noted; the results list them under `problems`."
            )
        return notes


def _board_key(result: Result) -> str:
    """Everything in a protocol that bears on a figure, so that a reworded summary splits no board."""
    return json.dumps([result["split"]["fingerprint"], result["protocol"] | {"summary": ""}], sort_keys=True)


def _rows(results: Sequence[Result]) -> list[Row]:
    """A result given twice counts once; different weights under one name stay apart."""
    distinct: dict[tuple[str, str, str], Result] = {}
    for result in sorted(results, key=lambda result: len(result["studies"])):
        distinct[result["model"], result["weights"]["digest"], json.dumps(result["metrics"])] = result
    uses = Counter(name for name, _, _ in distinct)
    return [
        Row(f"{key[0]} ({digest(ascii(key).encode())[:6]})" if uses[key[0]] > 1 else key[0], result)
        for key, result in distinct.items()
    ]


def _metric(rows: list[Row], wanted: str | None) -> str:
    offered = rows[0].result["metrics"]
    if wanted is not None and wanted not in offered:
        raise unknown("metric", wanted, offered)
    choices = (rows[0].result["protocol"]["headline"], "pixel_f1", "image_auc", "image_recall", "false_alarm_rate")
    return wanted or next(name for name in choices if any(row.value(name) is not None for row in rows))


def _compare(rows: list[Row], metric: str) -> list[Comparison]:
    """Every pair of the sorted rows, resampled alike, with Holm's correction."""
    ordered = [sorted(row.result["records"], key=lambda record: record["id"]) for row in rows]
    # Results may group one split differently; the coarsest grouping claims the least.
    groups = min(
        ([record["group"] for record in records] for records in ordered), key=lambda g: len(set(g)), default=[]
    )
    spreads = [replicates(as_rows(records), groups, [metric])[metric] for records in ordered]
    values = [float(row.result["metrics"][metric]["value"]) for row in rows]
    pairs = list(itertools.combinations(range(len(rows)), 2))
    p_values = holm(
        [paired_p_value(values[a] - values[b], spreads[a] - spreads[b], len(set(groups))) for a, b in pairs]
    )
    floor = 0.5 ** (len(set(groups)) - 1)  # how often chance alone makes every group agree
    return [
        Comparison(rows[a].name, rows[b].name, values[a] - values[b], max(p, floor))
        for (a, b), p in zip(pairs, p_values, strict=True)
    ]


def _board(results: Sequence[Result], rank_by: str | None) -> Board:
    rows = _rows(results)
    metric = _metric(rows, rank_by)
    sign = 1 if metric in LOWER_IS_BETTER else -1
    rows.sort(key=lambda row: (row.value(metric) is None, sign * (row.value(metric) or 0), row.name))
    ranked = [row for row in rows if row.value(metric) is not None]
    comparisons = _compare(ranked, metric)
    apart = {(found.better, found.worse) for found in comparisons if found.p_value < 1 - LEVEL}
    leader = None
    for place, row in enumerate(ranked, 1):
        if leader is None or (leader.name, row.name) in apart:
            leader, row.rank = row, place
        row.rank = leader.rank
    return Board(rows, metric, comparisons)


def rank(results: Sequence[Result], rank_by: str | None = None) -> list[Board]:
    """One board for each split and protocol, real forgeries first.

    A model shares the rank of the best model above it from which it cannot be told apart.
    """
    alike = defaultdict(list)
    for result in results:
        alike[_board_key(result)].append(result)
    boards = [_board(group, rank_by) for group in alike.values()]
    return sorted(boards, key=lambda board: (board.split["synthetic"], board.title, board.anchor))
