"""Boards: results on the same images under one protocol."""

import functools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...datamodules.common.errors import unknown
from ...datamodules.common.hashing import digest
from ...datamodules.curation.audit import Shortcut
from ..metrics.marks import ROLES, SUBJECTS
from ..metrics.records import Record
from ..metrics.result_file import Result, file_name
from .standings import Comparison, Row, standings
from .wording import chance_levels, heading

SEEN_MARK, TUNED_MARK = "†", "‡"
ORIGINS = {
    "people": "forgeries by people",
    None: "forgeries of unstated origin",
    "synthetic": "synthetic forgeries",
    "none": "authentic images only",
}


def _commonest(values: Iterable[Any]) -> Any:
    """Of those that are stated. A tie goes to the last in the alphabet, as `validation` and `synthetic` claim less."""
    counts = Counter(value for value in values if value)
    return max(counts, key=lambda value: (counts[value], value), default=None)


@dataclass
class Board:
    rows: list[Row]
    metric: str = ""
    comparisons: list[Comparison] = field(default_factory=list)
    anchor: str = ""
    """Names the board in links and file names."""

    @functools.cached_property
    def split(self) -> Result:
        """As most of its results describe it."""
        splits = [row.result["split"] for row in self.rows]
        named = _commonest((split["data"], split["name"], split["fingerprint"]) for split in splits)
        usual = next(split for split in splits if (split["data"], split["name"], split["fingerprint"]) == named)
        return usual | {
            key: _commonest(split[key] for split in splits) for key in ("subject", "forgeries", "public_set")
        }

    @property
    def protocol(self) -> Result:
        return self.rows[0].result["protocol"]

    @property
    def contestants(self) -> list[Row]:
        return [row for row in self.rows if not row.floor]

    @property
    def models(self) -> dict[str, list[Row]]:
        """Each model's runs."""
        runs = defaultdict(list)
        for row in self.rows:
            runs[row.model].append(row)
        return {model: sorted(rows, key=lambda row: row.name) for model, rows in runs.items()}

    @functools.cached_property
    def subject(self) -> str | None:
        """As stated or, failing that, what all its models were made for."""
        made_for = {row.result["weights"].get("subject") for row in self.rows} & SUBJECTS.keys()
        return self.split["subject"] or (made_for.pop() if len(made_for) == 1 else None)

    @property
    def origin(self) -> str | None:
        return self.split["forgeries"] if self.split["forged"] else "none"

    @functools.cached_property
    def role(self) -> str:
        """Models that learn decide it, since a set is test data for any that do not."""
        learners = [row for row in self.rows if row.result["weights"].get("parameters") != 0]
        stated = (_commonest(row.result["role"] for row in rows) for rows in (learners, self.rows))
        return next(filter(None, stated), "test")

    @property
    def metrics(self) -> list[str]:
        """Those that some model gives, the board's own first."""
        offered = self.rows[0].result["metrics"]
        given = [name for name in offered if any(row.value(name) is not None for row in self.contestants or self.rows)]
        return list(dict.fromkeys(filter(None, [self.metric, *given])))

    @functools.cached_property
    def chance(self) -> dict[str, float]:
        mapped = max(self.rows, key=lambda row: sum("tp" in record for record in row.records))
        return chance_levels(mapped.records, list(mapped.result["metrics"]))

    @property
    def name(self) -> str:
        return self.split["data"] + ("" if self.split["name"] in ("all", "test") else f" ({self.split['name']})")

    @property
    def title(self) -> str:
        return f"{self.name}: {self.role} data, {ORIGINS[self.origin]}, {self.protocol['name']} protocol"

    @property
    def subtitle(self) -> str:
        counts = "{forged} forged and {authentic} authentic images in {groups} group".format(**self.split)
        counts += "s" * (self.split["groups"] > 1)
        return f"{counts}; fingerprint {self.split['fingerprint'][:12]}; ranked by {heading(self.metric)}."

    @property
    def shortcut(self) -> Shortcut:
        return Shortcut(self.rows[0].result["shortcut_auc"])

    @property
    def notes(self) -> list[str]:
        few = any(found.too_few for found in self.comparisons)
        notes = ["There are too few images to tell any model from another; that takes six unrelated ones."] * few
        notes += [f"Shortcut check: {self.shortcut}."] * self.shortcut.misleads
        for row in self.rows:
            if seen := row.result["seen_in_training"]:
                notes.append(f"{SEEN_MARK} {row.name} trained on the source of {seen} of these images.")
            if TUNED_MARK in row.marks:
                notes.append(f"{TUNED_MARK} This set was {row.result['role']} data for {row.name}.")
        if undeclared := [row.name for row in self.rows if not row.result["weights"]["training_data_declared"]]:
            notes.append(f"Training data not declared, so not checked: {', '.join(undeclared)}.")
        if problems := self.rows[0].result["problems"]:
            skipped = sum(problem["skipped"] for problem in problems)
            notes.append(
                f"Problems in the data: {skipped} skipped, {len(problems) - skipped} noted. Results list them."
            )
        return notes


def _rows(results: Sequence[tuple[Result, list[Record]]]) -> list[Row]:
    """A result given twice counts once; different weights under one name stay apart."""
    distinct = {}
    for result, records in sorted(results, key=lambda pair: (len(pair[0]["studies"]), bool(pair[0]["role"]))):
        scores = [[record.get(key) for key in ("score", "tp", "fp")] for record in records]
        distinct[result["model"], result["weights"]["digest"], digest(json.dumps(scores).encode())] = result, records
    names, weights = Counter(key[0] for key in distinct), Counter(key[:2] for key in distinct)

    def told_apart(key: tuple[str, str, str]) -> str:
        return f"{key[0]} ({key[1][:6]}-{key[2][:4]})" if weights[key[:2]] > 1 else f"{key[0]} ({key[1][:6]})"

    return [Row(told_apart(key) if names[key[0]] > 1 else key[0], *distinct[key]) for key in sorted(distinct)]


def _metric(board: Board, wanted: str | None) -> str:
    """A paper's protocol prescribes one. Otherwise a face is judged whole, and anything else by where the edit is."""
    if wanted is not None and wanted not in (offered := board.rows[0].result["metrics"]):
        raise unknown("metric", wanted, offered)
    whole = ["image_auc"] if board.subject == "faces" and board.protocol["name"] == "native" else []
    choices = (*whole, board.protocol["headline"], "pixel_f1", "image_auc", "image_recall", "false_alarm_rate")
    return wanted or next(name for name in choices if name in board.metrics)


def _board(results: Sequence[tuple[Result, list[Record]]], rank_by: str | None) -> Board:
    board = Board(_rows(results))
    board.metric = _metric(board, rank_by)
    standing = standings(board.rows, [board.metric])[board.metric]
    board.rows, board.comparisons = standing.order, standing.comparisons
    for row in board.rows:
        tuned = ROLES.index(row.result["role"] or "test") > ROLES.index(board.role) and not row.floor
        row.rank = standing.ranks.get(row.name)
        row.marks = SEEN_MARK * bool(row.result["seen_in_training"]) + TUNED_MARK * tuned
    return board


def rank(results: Sequence[Result], rank_by: str | None = None) -> list[Board]:
    """One board for each protocol and set of images and masks, whatever their names and layout."""
    # Version 1 knew only the digest of the files, which a newer result on the same files translates.
    truths = {r["content"]: r["truth"] for result in results for r in result["records"] if "truth" in r}

    def image(record: Record) -> tuple[Any, int]:
        return record.get("truth") or truths.get(record["content"], record["content"]), record["label"]

    alike = defaultdict(list)
    for result in results:
        records = sorted(result["records"], key=lambda record: (image(record), record["id"]))
        rules = result["protocol"] | {"summary": ""}  # a reworded summary splits no board
        alike[digest(json.dumps([rules, list(map(image, records))], sort_keys=True).encode())].append((result, records))
    boards = {key: _board(group, rank_by) for key, group in sorted(alike.items())}
    taken = set()
    for key, board in boards.items():
        usual = "-".join(map(file_name, (board.split["data"], board.split["fingerprint"][:8], board.protocol["name"])))
        board.anchor = f"{usual}-{key[:6]}" if usual in taken else usual
        taken.add(usual)
    subjects, origins = [*SUBJECTS, None], list(ORIGINS)
    return sorted(
        boards.values(),
        key=lambda b: (subjects.index(b.subject), ROLES.index(b.role), origins.index(b.origin), b.name, b.anchor),
    )
