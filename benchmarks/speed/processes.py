"""Running a command or a call in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

_COMMAND = "from forgeryzoo.recipes.cli import run\nassert run() == 0"
_IMPORTS = "from forgeryzoo import benchmarks, datamodules, recipes"
# The kernel's own count would start at the size of the process that launched this one.
_PEAK = "from forgeryzoo.benchmarks.harness.costs import process_peak_megabytes as peak\nprint(round(peak() or 0))"


class Cost(NamedTuple):
    seconds: float
    megabytes: int


def run_python(folder: Path, *arguments: object) -> str:
    settings, line = os.environ | {"FORGERYZOO_CACHE": str(folder / "cache")}, map(str, (sys.executable, *arguments))
    return subprocess.run(list(line), cwd=folder, env=settings, check=True, capture_output=True, text=True).stdout


def _cost(folder: Path, code: str, *arguments: object) -> Cost:
    started = time.perf_counter()
    printed = run_python(folder, "-c", f"{code}\n{_PEAK}", *arguments)
    return Cost(time.perf_counter() - started, int(printed.split()[-1]))


def command_cost(folder: Path, *arguments: object) -> Cost:
    return _cost(folder, _COMMAND, *arguments)


def call_cost(folder: Path, call: str) -> Cost:
    return _cost(folder, f"{_IMPORTS}\n{call}")
