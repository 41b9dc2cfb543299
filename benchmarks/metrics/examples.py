"""The pictures that illustrate a result. They lie beside it, so that a result on private data can be published."""

from pathlib import Path

from .records import Record
from .result_file import SUFFIX


def examples_folder(result: Path) -> Path:
    return result.with_name(result.name.removesuffix(SUFFIX) + ".examples")


def picture_name(record: Record, shows: str, close_up: bool) -> str:
    """It `shows` the `image`, the `truth` or the model's `map`. One image has one name in every result."""
    return f"{record['truth'][:12]}-{shows}{'-close' * close_up}.jpg"


def merit(record: Record) -> str:
    """How an image was handled, in a few words."""
    if record.get("unjudged"):
        return "cannot judge"
    verdict = "flagged" if record["flagged"] else "not flagged"
    if record.get("tp", 0) + record.get("fn", 0):
        return f"F1 {2 * record['tp'] / (2 * record['tp'] + record['fp'] + record['fn']):.2f}, {verdict}"
    return f"score {record['score']:.2f}, {verdict}"
