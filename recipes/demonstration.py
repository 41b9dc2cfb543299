"""`demo`: the main job from end to end, on pages that we render."""

import shutil
from pathlib import Path

from ..benchmarks import benchmark, leaderboard
from ..benchmarks.ranking import Board
from ..datamodules import forge_data, split_data
from ..datamodules.errors import FileError
from ..datamodules.files import PathLike, write_file
from ..datamodules.progress import log
from .training import fit

_MARK = ".forgeryzoo-demo"
_PARTS = ("data", "diffnet", "hdff", "results", "site")


def demo(out: PathLike = "demo", seconds: int = 75) -> tuple[list[Board], Path]:
    """Forge, split, train for `seconds` in all, and compare. Returns the boards and the page's path."""
    out = Path(out)
    if not (out / _MARK).exists() and any((out / part).exists() for part in _PARTS):
        raise FileError(out, "holds folders that the demo would replace; choose another --out")
    write_file(out / _MARK, "")
    for part in _PARTS:
        shutil.rmtree(out / part, ignore_errors=True)
    log.info("Rendering and forging 80 pages")
    split = out / "data" / "split.jsonl"
    split_data(forge_data("render:80", "documents", out / "data", variants=1), split, shares=(50, 25, 25))
    for name, share in (("diffnet", 0.85), ("hdff", 0.15)):
        budget = max(round(share * seconds), 1)
        log.info("Training %s for %d seconds", name, budget)
        limits = [f"--trainer.max_time=00:00:{budget // 60:02d}:{budget % 60:02d}", "--data.batch_size=8"]
        fit(name, [f"--data.path={split}", *limits], out=out / name)
    benchmark(split, [out / "diffnet", out / "hdff", "ela", "all-forged"], out=out / "results")
    return leaderboard(out / "results", out / "site"), out / "site" / "index.html"
