"""Clocks, and the generated inputs that they time."""

import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ...datamodules import forge_data, split_data
from ...datamodules.common.files import write_file
from ...datamodules.forge.documents.render import render_page
from ...datamodules.images.jpeg import encode

_SECONDS_PER_CASE, _MOST_ROUNDS = 8, 30


class Timing(NamedTuple):
    work: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None
    note: str = ""


def clock(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def race(*functions: Callable[[], object], warm_up: bool = True) -> list[float]:
    """Median seconds of each function. They take turns, so that a busy spell slows all alike."""
    for function in functions * 2 if warm_up else ():
        clock(function)
    rounds: list[list[float]] = []
    while len(rounds) < (5 if warm_up else 1) or (
        sum(map(sum, rounds)) < _SECONDS_PER_CASE and len(rounds) < _MOST_ROUNDS
    ):
        rounds.append([clock(function) for function in functions])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


@functools.cache
def page_file(folder: Path, height: int, width: int) -> Path:
    """A JPEG of any size, filled with rendered pages."""
    path, rng = folder / f"{height}x{width}.jpg", np.random.default_rng(1)
    tiles = [render_page(rng)[:560, :416] for _ in range(5)]
    rows = [np.hstack([tiles[n] for n in rng.integers(5, size=width // 416 + 1)]) for _ in range(height // 560 + 1)]
    write_file(path, encode(np.vstack(rows)[:height, :width], 90))
    return path


def rendered_split(folder: Path) -> Path:
    """40 rendered pages, forged and split."""
    path = folder / "rendered" / "split.jsonl"
    if not path.exists():
        split_data(forge_data("render:40", "documents", path.parent, variants=1), path)
    return path
