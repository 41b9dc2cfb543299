"""Whole commands, from the start of a process to its end."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ... import zoo
from ...datamodules.forge.documents.render import render_page
from ...datamodules.images.resizing import resized
from .processes import command, cost, run_python
from .timing import Timing, page_file, race


def a4_page(folder: Path) -> Iterator[Timing]:
    page = page_file(folder, 3508, 2480)
    for name in ("diffnet", "auto"):
        peak = cost(folder, command("predict", name, page, "--out", name)).megabytes
        (seconds,) = race(functools.partial(zoo.load(name).detect, page))
        yield Timing(f"{name}, A4 at 300 dpi, file to map", seconds, note=f"`predict` peaks at {peak} MB")


def start(folder: Path) -> Iterator[Timing]:
    predict = command("predict", "diffnet", page_file(folder, 1000, 460), "--out", "start")
    ours, bare = race(*(functools.partial(run_python, folder, code) for code in (predict, "import torch")))
    yield Timing("forgeryzoo predict diffnet, one receipt, the whole process", ours, "importing torch", bare)
    for word in ("--help", "list"):
        yield Timing(f"forgeryzoo {word}", race(functools.partial(run_python, folder, command(word)))[0])


def finetune(folder: Path) -> Iterator[Timing]:
    (folder / "scans").mkdir()
    for number in range(12):
        page = resized(render_page(np.random.default_rng(number)), (2339, 1654))
        Image.fromarray(page).save(folder / "scans" / f"{number}.pdf", resolution=200)
    seconds = cost(folder, command("finetune", "diffnet", "scans", "--minutes=1", "--out=tuned")).seconds
    yield Timing("forgeryzoo finetune diffnet --minutes 1, 12 A4 PDFs", seconds, note="it promises 120 s")
