"""From records to every figure that a result states."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..protocols.named import Protocol
from .formulas import COMMON, evaluate
from .records import Record, as_rows, mask_area
from .statistics import intervals

Figures = dict[str, dict[str, float | None]]
"""By metric: `value`, `low` and `high`, each None for "n/a"."""

AREA_BINS = 10


def summarise(records: Sequence[Record], protocol: Protocol, names: Sequence[str] | None = None) -> Figures:
    rows, names = as_rows(records), names or [*COMMON, *protocol.extra_metrics]
    values = {name: float(value) for name, (value,) in evaluate(rows, names).items() if not math.isnan(value)}
    bounds = intervals(rows, [record["group"] for record in records], values)

    def figure(name: str) -> dict[str, float | None]:
        numbers = values.get(name), *bounds.get(name, (None, None))
        return {
            key: None if x is None else round(x, 9) for key, x in zip(("value", "low", "high"), numbers, strict=True)
        }

    return {name: figure(name) for name in names}


def _area_bins(records: Sequence[Record]) -> dict[str, list[Record]]:
    tampered = [record for record in records if record.get("tp", 0) + record.get("fn", 0)]
    tampered.sort(key=lambda record: (mask_area(record), record["id"]))
    bins = [[tampered[i] for i in part] for part in np.array_split(np.arange(len(tampered)), AREA_BINS) if len(part)]
    return {f"{n}: {mask_area(part[0]):.2%} to {mask_area(part[-1]):.2%}": part for n, part in enumerate(bins, 1)}


def _by(field: str, records: Sequence[Record]) -> dict[str, list[Record]]:
    parts = defaultdict(list)
    for record in records:
        if field in record:
            parts[record[field]].append(record)
    return dict(sorted(parts.items()))


def _brief(protocol: Protocol) -> list[str]:
    return list(dict.fromkeys([protocol.headline, "pixel_f1", "pixel_ap", "image_auc", "image_recall"]))


def breakdowns(records: Sequence[Record], protocol: Protocol, ways: Sequence[str]) -> dict[str, Any]:
    return {
        way: {
            label: {"images": len(part), "metrics": summarise(part, protocol, _brief(protocol))}
            for label, part in (_area_bins(records) if way == "area" else _by(way, records)).items()
        }
        for way in ways
    }


def _shortcut_auc(records: Sequence[Record]) -> float | None:
    rows = as_rows([{"label": r["label"], "score": r["shortcut"]} for r in records if "shortcut" in r])
    auc = evaluate(rows, ["image_auc"])["image_auc"][0] if len(rows) else math.nan
    return None if math.isnan(auc) else round(float(auc), 9)


def main_figures(records: Sequence[Record], protocol: Protocol) -> dict[str, Any]:
    return {
        "metrics": summarise(records, protocol),
        "shortcut_auc": _shortcut_auc(records),
        "seen_in_training": sum(record.get("seen", 0) for record in records),
        "breakdowns": breakdowns(records, protocol, ("kind", "source", "area")),
    }


def study_figures(
    study: str, measured: Sequence[Record], records: Sequence[Record], protocol: Protocol
) -> dict[str, Any]:
    """`measured` holds the study's scores for `records`, in their order."""
    joined = [
        {"id": r["id"], "group": r["group"], "label": r["label"], **m} for m, r in zip(measured, records, strict=True)
    ]
    figures: dict[str, Any] = {
        "metrics": summarise(
            joined, protocol, [*_brief(protocol), "false_alarm_rate", "false_alarm_area", "cannot_judge_rate"]
        )
    }
    return figures | ({"breakdowns": breakdowns(joined, protocol, ("area",))} if study == "context" else {})
