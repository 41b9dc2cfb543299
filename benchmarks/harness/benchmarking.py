"""`benchmark`: every model on the same samples of each data set."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...datamodules.common.errors import FileError, UserError, unknown
from ...datamodules.common.files import PathLike, write_file
from ...datamodules.manifests.manifest import Manifest
from ..leaderboards.tracking import log_results, wandb_logger
from ..metrics.marks import Marks
from ..metrics.result_file import Result
from ..protocols.suites import Task, resolve_tasks
from .journal import MapCache
from .models import gather
from .reporting import Reporting
from .scoring import Scoring
from .variants import variants_for

if TYPE_CHECKING:
    from ...zoo.weights.naming import Models


class Results(list[Result]):
    """A list of results that also knows their files."""

    def __init__(self, by_path: dict[Path, Result]) -> None:
        super().__init__(by_path.values())
        self.paths = list(by_path)


def _check(tasks: list[Task], name: str | None, context: Sequence[str], example_ids: Sequence[str], out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise FileError(out, "is a file; --out needs a folder")
    if name and len(tasks) > 1:
        raise UserError("--name is for one data set; score the sets one by one")
    for task in tasks if "oracle" in context else ():
        if not any(sample.context for sample in task.part.samples):
            raise UserError(f"{task.part.name} has no oracle masks; give them in a manifest's `context` column")
    if absent := set(example_ids).difference(sample.id for task in tasks for sample in task.part.samples):
        raise UserError(f"--example-ids: no image is '{min(absent)}'; ids are like '{tasks[0].part.samples[0].id}'")


def benchmark(
    data: PathLike | Manifest | Sequence[PathLike | Manifest],
    models: "Models" = (),
    *,
    out: PathLike,
    predictions: Sequence[str] | Mapping[str, PathLike] = (),
    protocol: str | None = None,
    split: str | None = None,
    name: str | None = None,
    subject: str | None = None,
    forgeries: str | None = None,
    validation: Sequence[str] | None = None,
    robustness: Sequence[str] | None = None,
    context: Sequence[str] = (),
    gammas: Sequence[float] = (1, 2, 5, 10),
    judge: str = "clip",
    examples: int = 4,
    example_ids: Sequence[str] = (),
    map_cache_mb: int = 2000,
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool | None = None,
    workers: int | None = None,
    devices: int = 1,
    nodes: int = 1,
    wandb: str | None = None,
) -> Results:
    """Write one result file for each model and data set under `out`, and return the results.

    The same call resumes a run that was cut short. An empty `robustness` means every kind, and an empty
    `validation` that the data was validation data for every model. With several processes, only the first
    returns the results.
    """
    tasks = resolve_tasks([data] if isinstance(data, str | os.PathLike | Manifest) else data, protocol, split)
    variants, marks, out = variants_for(robustness, context, gammas), Marks(subject, forgeries, validation), Path(out)
    _check(tasks, name, context, example_ids, out)
    tasks = [replace(task, whole=replace(task.whole, name=name)) if name else task for task in tasks]
    fabric, processes = None, devices * nodes
    if processes > 1:
        from .live.processes import from_all, launch

        fabric = launch(devices, nodes)
    device, rank = (fabric.device, fabric.global_rank) if fabric else (None, 0)
    logger = wandb_logger(wandb, out) if wandb and rank == 0 else None
    running = {"device": device, "precision": precision, "batch_size": batch_size, "compile": compile}
    images = sum(len(task.part) for task in tasks) // processes
    scored = gather([models] if isinstance(models, str) else models, predictions, **running, images=images)
    if strangers := set(validation or ()).difference(names := [model.name for model in scored]):
        raise unknown("--validation model", min(strangers), names)

    @functools.cache
    def finder() -> Any:
        from ...zoo.context import ContextFinder

        return ContextFinder(judge, device=device)

    cache = out / ".cache"
    if not (cache / ".gitignore").exists():
        write_file(cache / ".gitignore", "*\n")
    maps, reporting = (
        MapCache(cache / "maps", map_cache_mb << 20, processes),
        Reporting(out, marks, examples, example_ids),
    )
    results: dict[Path, Result] = {}
    for task in tasks:
        scoring = Scoring(task.part.samples, scored, task.protocol, variants, cache, maps, judge, lambda p: finder()(p))
        unreadable = scoring.run(rank, processes, workers)
        problems = [*task.part.problems, *(from_all(fabric, unreadable) if fabric else unreadable)]
        if rank == 0:
            results |= reporting.write(scoring, task, problems)
    if logger:
        log_results(logger, results)
    if fabric:
        fabric.barrier()
    return Results(results)
