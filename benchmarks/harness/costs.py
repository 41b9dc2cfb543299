"""The time and memory that a model takes."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch


def _reset_peak(device: "torch.device") -> None:
    if device.type == "cuda":
        import torch

        torch.cuda.reset_peak_memory_stats(device)
    elif sys.platform == "linux":
        with suppress(OSError):  # some sandboxes forbid it, and the peak is then the whole run's
            Path("/proc/self/clear_refs").write_text("5")


def process_peak_megabytes(process: int | str = "self") -> float | None:
    status = Path(f"/proc/{process}/status").read_text() if sys.platform == "linux" else ""
    found = re.search(r"VmHWM:\s*(\d+)", status)
    return int(found[1]) / 1024 if found else None


def peak_megabytes(device: "torch.device") -> float | None:
    """Of the GPU's tensors, or of the whole process on a CPU."""
    if device.type != "cuda":
        return process_peak_megabytes()
    import torch

    return torch.cuda.max_memory_allocated(device) / 2**20


@contextmanager
def measuring(device: "torch.device") -> Iterator[dict[str, Any]]:
    """Yields a dict that holds `seconds` and `peak_mb` once the block is done."""
    cost: dict[str, Any] = {}
    _reset_peak(device)
    started = time.perf_counter()
    yield cost
    cost.update(seconds=time.perf_counter() - started, peak_mb=peak_megabytes(device))


def total_cost(costs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    seconds = sum(cost["seconds"] for cost in costs)
    peaks = [cost["peak_mb"] for cost in costs if cost["peak_mb"]]
    return {
        "images_per_second": round(len(costs) / seconds, 3),
        "megapixels_per_second": round(sum(cost["pixels"] for cost in costs) / 1e6 / seconds, 3),
        "peak_memory_mb": round(max(peaks)) if peaks else None,
    }
