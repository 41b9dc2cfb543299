"""`demo`: the shipped weights and the baselines, compared on pages that we render."""

import shutil
from pathlib import Path

from ..benchmarks import benchmark, leaderboard
from ..benchmarks.ranking import Board
from ..datamodules import forge_data
from ..datamodules.errors import FileError
from ..datamodules.files import PathLike, write_file
from ..datamodules.progress import log
from ..zoo.registry import shipped_names
from .prediction import predict

_MARK = ".forgeryzoo-demo"
_PARTS = ("data", "results", "site", "predictions")
_PREDICTED = 8


def demo(out: PathLike = "demo", pages: int = 24) -> list[Board]:
    """Forge, compare and predict. The pages to open are `site/index.html` and `predictions/report.html`."""
    out = Path(out)
    if not (out / _MARK).exists() and any((out / part).exists() for part in _PARTS):
        raise FileError(out, "holds folders that the demo would replace; choose another --out")
    write_file(out / _MARK, "")
    for part in _PARTS:
        shutil.rmtree(out / part, ignore_errors=True)
    log.info("Rendering and forging %d pages", pages)
    data = forge_data(f"render:{pages}", "documents", out / "data", variants=1)
    models = [*shipped_names(), "ela", "all-forged"]
    log.info("Comparing %s", ", ".join(models))
    benchmark(data, models, out=out / "results")
    predict("diffnet", sorted((out / "data" / "images").iterdir())[:_PREDICTED], out / "predictions")
    return leaderboard(out / "results", out / "site")
