"""`predict`'s two tables: JSON lines for programs, and CSV for spreadsheets."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..datamodules.common.markup import csv_text
from ..datamodules.common.outputs import OutputFolder

LINES, TABLE = "predictions.jsonl", "predictions.csv"


def _cells(line: dict[str, Any], others: Sequence[str]) -> dict[str, Any]:
    """A line as a spreadsheet's row."""
    cells = {name: line.get(name) for name in ("image", "page", "verdict", "close", "score", "threshold")}
    findings = dict.fromkeys(finding["text"] for finding in line.get("findings", ()) if line["forged"] or line["close"])
    cells |= {"reason": line.get("reason") or " ".join(list(findings)[:3]), "notes": " ".join(line.get("notes", ()))}
    cells |= {name: line.get(name) for name in ("error", "model", "heatmap", "overlay")}
    for model in others:
        cells |= {f"{model} {name}": line.get("models", {}).get(model, {}).get(name) for name in ("verdict", "score")}
    return cells


class Tables:
    def __init__(self, models: Sequence[str]) -> None:
        self.counts: Counter[str] = Counter()
        self._others, self._lines, self._rows = models[1:], list[str](), list[Iterable[object]]()

    def add(self, line: dict[str, Any]) -> None:
        self.counts[line.get("verdict", "error")] += 1
        self._lines.append(json.dumps(line, allow_nan=False) + "\n")
        self._rows.append(_cells(line, self._others).values())

    def write(self, output: OutputFolder) -> None:
        output.write(LINES, "".join(self._lines))
        # Without the byte order mark, Excel garbles names.
        output.write(TABLE, "\ufeff" + csv_text(_cells({}, self._others), self._rows))
