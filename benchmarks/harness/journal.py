"""What a benchmark keeps in `OUT/.cache`, so that it can resume and be scored again.

Everything is filed under digests of the weights and the data, so nothing stale can be found.
"""

import functools
import io
import json
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...datamodules.common.files import write_file
from ...datamodules.common.hashing import digest
from ...zoo.prediction import Prediction

Entry = dict[str, Any]


@functools.cache
def own_code() -> str:
    """A digest of the code that reads, predicts and scores. In a checkout it changes while its version stands still."""
    root = Path(__file__).parents[2]
    folders = "datamodules", "zoo", "benchmarks/harness", "benchmarks/metrics", "benchmarks/protocols"
    return digest(b"".join(file.read_bytes() for folder in folders for file in sorted((root / folder).rglob("*.py"))))


class Journal:
    """Append-only lines. Each process writes a file of its own, which is safe on a shared disk."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / f"{uuid.uuid4().hex}.jsonl"
        folder.mkdir(parents=True, exist_ok=True)

    def read(self) -> dict[str, Entry]:
        entries = {}
        for path in sorted(self.folder.glob("*.jsonl")):
            with path.open("rb") as file:
                for line in file:
                    with suppress(ValueError):  # the line that a kill cut short
                        key, entry = json.loads(line)
                        entries[key] = entry
        return entries

    def append(self, key: str, entry: Entry) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([key, entry]) + "\n")


class MapCache:
    """Predictions, exactly as given, until the budget is spent."""

    def __init__(self, folder: Path, budget: int, processes: int) -> None:
        self.folder = folder
        self.room = (budget - sum(path.stat().st_size for path in folder.glob("[!.]*"))) // processes

    def save(self, key: str, prediction: Prediction, cost: Entry) -> None:
        if self.room <= 0:
            return
        from compression import zstd  # here, because GPU hosts' Python 3.12 lacks it

        shape = getattr(prediction.heatmap, "shape", None)
        head = json.dumps([prediction.score, prediction.threshold, prediction.obstacle, cost, shape])
        heatmap = b"" if prediction.heatmap is None else np.ascontiguousarray(prediction.heatmap, np.float32).data
        tuning = zstd.CompressionParameter
        options: dict[int, int] = {tuning.compression_level: -50, tuning.checksum_flag: 1}
        content = head.encode() + b"\n" + zstd.compress(heatmap, options=options)
        write_file(self.folder / key, content)
        self.room -= len(content)

    def load(self, key: str) -> tuple[Prediction, Entry] | None:
        if not (self.folder / key).exists():
            return None
        from compression import zstd

        with suppress(ValueError, zstd.ZstdError):  # cut short by a power failure
            file = io.BytesIO((self.folder / key).read_bytes())
            score, threshold, obstacle, cost, shape = json.loads(file.readline())
            heatmap = np.frombuffer(zstd.decompress(file.read()), np.float32).reshape(shape) if shape else None
            return Prediction(score, heatmap, threshold, obstacle=obstacle), cost
        return None
