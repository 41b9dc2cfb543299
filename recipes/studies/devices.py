"""A process for each device, so that several runs go on at once."""

import logging
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from ...datamodules.common.errors import UserError
from ...datamodules.common.progress import log, usable_cores
from ...zoo.registry import import_script


def _end_with_parent() -> None:
    """Or a killed study would go on training beside the one that resumes it."""
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _settle(shares: Any, scripts: Sequence[str], level: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gpu, cores = shares.get()
    os.environ |= {"CUDA_VISIBLE_DEVICES": gpu, "TTY_INTERACTIVE": "0"}  # the bars of several processes would collide
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    import lightning
    import torch

    torch.set_num_threads(min(len(cores), torch.get_num_threads()))
    warnings.simplefilter("ignore")
    for library in (lightning.pytorch, lightning.fabric):
        logging.getLogger(library.__name__).setLevel(logging.ERROR)
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(level)
    for script in scripts:
        import_script(script)


def shares_of(devices: int) -> list[tuple[str, list[int]]]:
    """For each process, its GPU, which is none on a machine without any, and its cores."""
    import torch

    count = torch.cuda.device_count()
    if 0 < count < devices:
        raise UserError(f"--devices is {devices}, but this machine has {count} GPU(s)")
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    cores = sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(usable_cores()))
    return [(gpus[n] if count else "", cores[n % len(cores) :: devices]) for n in range(devices)]


def processes(devices: int, scripts: Sequence[str]) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")
    shares = context.Queue()
    for share in shares_of(devices):
        shares.put(share)
    return ProcessPoolExecutor(devices, context, _settle, (shares, scripts, log.getEffectiveLevel()))
