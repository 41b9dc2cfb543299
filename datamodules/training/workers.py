"""The processes that load batches."""

import os
import sys
from typing import Any

import cv2
from lightning.pytorch.plugins.environments import SLURMEnvironment

from ..common.progress import usable_cores

_FORKS = sys.platform == "linux"
"""Any other way of starting a process runs the user's script again, and cannot find a notebook's classes."""
_MOST = 14


def default_workers(devices: int, on_gpu: bool) -> int:
    """For each of a machine's `devices`. On a few cores they would only compete with a network on the CPU."""
    cores = usable_cores() // devices
    if SLURMEnvironment.detect() and (granted := os.environ.get("SLURM_CPUS_PER_TASK")):
        cores = min(usable_cores(), int(granted))  # each device has a task, and these cores are that task's own
    if not _FORKS:
        return 0
    return min(cores - 2, _MOST) if cores > 4 else max(cores - 1, 0) if on_gpu else 0


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)  # 1 would wait for the parent's threads, which a fork does not copy


def loader_options(workers: int) -> dict[str, Any]:
    if not workers:
        return {}
    start = {"multiprocessing_context": "fork" if _FORKS else None, "worker_init_fn": _one_thread}
    return {"num_workers": workers, "persistent_workers": True, **start}
