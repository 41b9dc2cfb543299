"""Running a command or a call in a process of its own."""

import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from ..harness.costs import process_peak_megabytes

# The kernel's own count would start at the size of the process that launched this one.
_PEAK = "from forgeryzoo.benchmarks.harness.costs import process_peak_megabytes as peak\nprint(round(peak() or 0))"


class Cost(NamedTuple):
    seconds: float
    megabytes: int


def command(*arguments: object) -> str:
    """The code that the `forgeryzoo` program runs."""
    words = list(map(str, arguments))
    return f"import sys\nfrom forgeryzoo.recipes.cli import run\nsys.argv[1:] = {words}\nassert run() == 0"


def call(expression: str) -> str:
    return f"from forgeryzoo import benchmarks, datamodules, recipes\n{expression}"


def _process(folder: Path, code: str) -> dict[str, Any]:
    settings = os.environ | {"FORGERYZOO_CACHE": str(folder / "cache")}
    return {"args": [sys.executable, "-c", code], "cwd": folder, "env": settings, "text": True}


def run_python(folder: Path, code: str) -> str:
    return subprocess.run(**_process(folder, code), check=True, capture_output=True).stdout


def cost(folder: Path, code: str) -> Cost:
    started = time.perf_counter()
    printed = run_python(folder, f"{code}\n{_PEAK}")
    return Cost(time.perf_counter() - started, int(printed.split()[-1]))


def serving_cost(folder: Path, code: str, uploads: Iterable[Path]) -> Cost:
    """Of starting a server whose first words end in its address, and sending it one file after another."""
    started = time.perf_counter()
    with subprocess.Popen(**_process(folder, code), stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr is not None
            address = f"{server.stderr.readline().split()[-1]}/api/predict"
            for path in uploads:
                with path.open("rb") as file:
                    boundary, body = encode_multipart({"file": FileStorage(file, path.name)})
                headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
                with urllib.request.urlopen(urllib.request.Request(address, body, headers)) as answer:
                    answer.read()
            return Cost(time.perf_counter() - started, round(process_peak_megabytes(server.pid) or 0))
        finally:
            server.kill()
