"""Which images illustrate a result, and where their pictures lie."""

from collections.abc import Sequence
from pathlib import Path

from .records import Record


def merit(record: Record) -> tuple[str, float]:
    """How well a forged image was handled: its F1, or its score if there is no map or no mask."""
    if record.get("tp", 0) + record.get("fn", 0):
        return "F1", 2 * record["tp"] / (2 * record["tp"] + record["fp"] + record["fn"])
    return "score", record["score"]


def pick_examples(records: Sequence[Record], count: int) -> dict[str, list[Record]]:
    forged = [record for record in records if record["label"]]
    mapped = [record for record in forged if merit(record)[0] == "F1"]
    ranked = sorted(mapped or forged, key=lambda record: (-merit(record)[1], record["id"]))
    half = (len(ranked) + 1) // 2
    return {"best": ranked[:half][:count], "worst": ranked[half:][::-1][:count]}


def example_path(result: Path, kind: str, number: int) -> Path:
    """Beside the result and not in it, so that a result on private data can be published."""
    return result.with_name(result.name.removesuffix(".result.json") + ".examples") / f"{kind}-{number + 1}.jpg"
