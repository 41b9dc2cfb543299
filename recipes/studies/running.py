"""`study`: train what is missing, score everything, and publish it."""

import operator
from pathlib import Path

from ...benchmarks.leaderboards.publishing import MAIN_FILES, leaderboard
from ...benchmarks.leaderboards.ranking import Board
from ...benchmarks.leaderboards.tracking import log_results, wandb_logger
from ...benchmarks.metrics.result_file import read_result
from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike
from ...datamodules.common.outputs import OutputFolder
from .devices import processes
from .plan import read_plan


def study(file: PathLike, out: PathLike, *, devices: int = 1, wandb: str | None = None) -> list[Board]:
    """Write weights to `out/models`, results to `out/results`, and the site, tables and figures to `out/site`.

    The same call resumes, and skips what is done. Each run takes one of the `devices`, so their number changes
    no model's batches.
    """
    plan, out = read_plan(Path(file)), Path(out)
    if out.exists() and not out.is_dir():
        raise FileError(out, "is a file; --out needs a folder")
    OutputFolder(out / "site", "leaderboard").check(*MAIN_FILES)
    logger = wandb_logger(wandb, out) if wandb else None
    from .runs import runs_of

    runs, complete = list(runs_of(plan, out)), operator.methodcaller("complete", plan.tests, out, wandb)
    if devices == 1:
        written = list(map(complete, runs))
    else:
        with processes(devices, plan.scripts) as pool:
            written = list(pool.map(complete, runs))
    paths = [path for paths in written for path in paths]
    boards = leaderboard(paths, out / "site")
    if logger:
        log_results(logger, {path: read_result(path) for path in paths})
    return boards
