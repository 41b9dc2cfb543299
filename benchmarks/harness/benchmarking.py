"""`benchmark`: every model on the same samples of each data set."""

import functools
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy

from ...datamodules.common.errors import UserError
from ...datamodules.common.files import PathLike, write_file
from ...datamodules.common.hardware import best_device
from ...datamodules.manifests.manifest import Manifest
from ...datamodules.manifests.samples import Problem
from ...zoo.context import ContextFinder
from ...zoo.inference.compiling import worth_compiling
from ...zoo.weights.naming import Models
from ..leaderboards.tracking import log_results, wandb_logger
from ..metrics.result_file import Result
from ..protocols.robustness import conditions
from ..protocols.suites import resolve_tasks
from .journal import MapCache
from .models import LiveModel, gather
from .reporting import write_results
from .scoring import CLEAN, Scoring, Variant


def _launch(devices: int, nodes: int) -> Fabric | None:
    if devices * nodes == 1:
        return None
    if torch.cuda.is_available() and devices > torch.cuda.device_count():
        raise UserError(f"--devices is {devices}, but this machine has {torch.cuda.device_count()} GPU(s)")
    # Processes meet only when all have finished a set, and their shares can take very different times.
    strategy = DDPStrategy(process_group_backend="gloo", timeout=timedelta(days=7))
    fabric = Fabric(accelerator=best_device().type, strategy=strategy, devices=devices, num_nodes=nodes)
    fabric.launch()
    return fabric


def _from_all(fabric: Fabric | None, problems: list[Problem]) -> list[Problem]:
    if fabric is None:
        return problems
    shares: list[Any] = [None] * fabric.world_size
    torch.distributed.all_gather_object(shares, problems)
    return [problem for share in shares for problem in share]


def _variants(robustness: Sequence[str] | None, context: Sequence[str], gammas: Sequence[float]) -> list[Variant]:
    if not set(context) <= {"oracle", "predicted"} or not all(1 <= gamma < float("inf") for gamma in gammas):
        raise UserError("--context takes oracle or predicted, and --gamma numbers from 1")
    degraded = [
        Variant("robustness", *condition) for condition in (() if robustness is None else conditions(robustness))
    ]
    enhanced = [Variant("context", name, float(gamma)) for name in context for gamma in sorted(gammas)]
    return list(dict.fromkeys([CLEAN, *degraded, *enhanced]))


def benchmark(
    data: PathLike | Manifest | Sequence[PathLike | Manifest],
    models: Models = (),
    *,
    out: PathLike,
    predictions: Sequence[str] | Mapping[str, PathLike] = (),
    protocol: str | None = None,
    split: str | None = None,
    robustness: Sequence[str] | None = None,
    context: Sequence[str] = (),
    gammas: Sequence[float] = (1, 2, 5, 10),
    judge: str = "clip",
    examples: int = 3,
    map_cache_mb: int = 2000,
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool | None = None,
    workers: int | None = None,
    devices: int = 1,
    nodes: int = 1,
    wandb: str | None = None,
) -> list[Result]:
    """Write one result file for each model and data set under `out`, and return the results.

    The same call resumes a run that was cut short. An empty `robustness` means every kind. With several
    processes, only the first returns the results.
    """
    tasks = resolve_tasks([data] if isinstance(data, str | os.PathLike | Manifest) else data, protocol, split)
    variants, out = _variants(robustness, context, gammas), Path(out)
    for task in tasks if "oracle" in context else ():
        if not any(sample.context for sample in task.part.samples):
            raise UserError(f"{task.part.name} has no oracle masks; give them in a manifest's `context` column")
    fabric = _launch(devices, nodes)
    device, rank = (fabric.device, fabric.global_rank) if fabric else (best_device(), 0)
    if compile is None:
        compile = worth_compiling(device, images=sum(len(task.part) for task in tasks) // (devices * nodes))
    scored = gather([models] if isinstance(models, str) else models, predictions, device, precision)
    for model in (one for one in scored if isinstance(one, LiveModel)):
        model.detector.inference.batch_size = batch_size or model.detector.inference.batch_size
        if compile:
            model.detector.inference.use_compiler(model.detector.network)
    logger = wandb_logger(wandb, out) if wandb and rank == 0 else None
    write_file(out / ".cache" / ".gitignore", "*\n")
    maps = MapCache(out / ".cache" / "maps", map_cache_mb << 20, devices * nodes)
    finder = functools.cache(lambda: ContextFinder(judge, device=device))
    results: dict[Path, Result] = {}
    for task in tasks:
        scoring = Scoring(
            task.part.samples, scored, task.protocol, variants, out / ".cache", maps, judge, finder, device
        )
        unreadable = scoring.run(rank, devices * nodes, workers)
        problems = [*task.part.problems, *_from_all(fabric, unreadable)]
        if rank == 0:
            results |= write_results(scoring, task.whole, task.split, problems, out, examples)
    if logger:
        log_results(logger, results)
    if fabric:
        fabric.barrier()
    return list(results.values())
