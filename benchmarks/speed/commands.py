"""Whole commands, from the start of a process to its end."""

import functools
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ... import zoo
from ...datamodules.forge.documents.render import render_page
from ...datamodules.images.resizing import resized
from .networks import untrained
from .timing import Timing, clock, page_file, race

_COMMAND = sys.executable, "-m", "forgeryzoo.recipes.cli"
# The kernel's own count would start at the size of the process that launched the command.
_MEASURED = """
import sys, torch
from forgeryzoo.benchmarks.harness.costs import peak_megabytes
from forgeryzoo.recipes.cli import run
assert run() == 0
print(round(peak_megabytes(torch.device("cpu")) or 0))
"""


def _run(folder: Path, *command: object) -> str:
    settings = os.environ | {"FORGERYZOO_CACHE": str(folder / "cache")}
    return subprocess.run(
        list(map(str, command)), cwd=folder, env=settings, check=True, capture_output=True, text=True
    ).stdout


def a4_page(folder: Path) -> Iterator[Timing]:
    page = page_file(folder, 3508, 2480)
    for name in ("diffnet", "auto"):
        peak = _run(folder, sys.executable, "-c", _MEASURED, "predict", name, page, "--out", name).split()[-1]
        (seconds,) = race(functools.partial(zoo.load(name).detect, page))
        yield Timing(f"{name}, A4 at 300 dpi, file to map", seconds, note=f"`predict` peaks at {peak} MB")


def start(folder: Path) -> Iterator[Timing]:
    predict = *_COMMAND, "predict", "diffnet", page_file(folder, 1000, 460), "--out", "start"
    ours, bare = race(
        *(functools.partial(_run, folder, *line) for line in (predict, (sys.executable, "-c", "import torch")))
    )
    yield Timing("forgeryzoo predict diffnet, one receipt, the whole process", ours, "importing torch", bare)


def finetune(folder: Path) -> Iterator[Timing]:
    (folder / "scans").mkdir()
    for number in range(12):
        page = resized(render_page(np.random.default_rng(number)), (2339, 1654))
        Image.fromarray(page).save(folder / "scans" / f"{number}.pdf", resolution=200)
    seconds = clock(
        functools.partial(_run, folder, *_COMMAND, "finetune", "diffnet", "scans", "--minutes=1", "--out=tuned")
    )
    yield Timing("forgeryzoo finetune diffnet --minutes 1, 12 A4 PDFs", seconds, note="it promises 120 s")


def commands(folder: Path) -> Iterator[Timing]:
    for line in ("--help", "list"):
        yield Timing(f"forgeryzoo {line}", race(functools.partial(_run, folder, *_COMMAND, line))[0])
    untrained("diffnet").save(folder / "compact")
    for pages in (10, 100):
        lines = (
            f"forge render:{pages} --kind documents --out set{pages}",
            f"split set{pages} --out set{pages}.jsonl",
            f"audit set{pages}.jsonl",
            f"fit --config diffnet --data.path set{pages}.jsonl --trainer.max_steps {pages} --out run{pages}",
            f"benchmark set{pages} --models compact ela --out results{pages}",
            f"leaderboard results{pages} --out site{pages}",
            f"predict compact set{pages}/images --out predictions{pages}",
        )
        for line in lines:
            seconds = clock(functools.partial(_run, folder, *_COMMAND, *line.split()))
            yield Timing(f"forgeryzoo {line.split()[0]}, {4 * pages} images", seconds)
    yield Timing(
        "forgeryzoo export", clock(functools.partial(_run, folder, *_COMMAND, "export", "compact", "--out=a.onnx"))
    )
