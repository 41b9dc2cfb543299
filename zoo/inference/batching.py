"""Running a function over a stream of windows, in batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .settings import Inference

Arrays = tuple[np.ndarray, ...]

# A CPU is fastest while a batch stays in its cache; a GPU needs much work at once.
_PIXELS_PER_BATCH = {"cpu": 512 * 512, "cuda": 16 * 768 * 768}


def _batches[T](items: Iterable[tuple[T, Arrays]], size: Callable[[Arrays], int]) -> Iterator[list[tuple[T, Arrays]]]:
    for _, alike in itertools.groupby(items, lambda item: [array.shape for array in item[1]]):
        for first in alike:
            yield [first, *itertools.islice(alike, size(first[1]) - 1)]  # noqa: B031


def run_batched[T](
    function: Callable[..., tuple[Tensor, ...]],
    items: Iterable[tuple[T, Arrays]],
    device: torch.device,
    settings: Inference,
) -> Iterator[tuple[T, Arrays]]:
    """Apply a batch function to tagged inputs, whose first array is (H, W, ...), and yield each one's outputs."""
    on_gpu = device.type == "cuda"
    # Each shape is compiled anew, so the odd batch at the end is not worth it.
    for_full_batches = torch.compile(function, dynamic=False) if settings.compiled else function

    def size(inputs: Arrays) -> int:
        return settings.batch_size or max(
            _PIXELS_PER_BATCH.get(device.type, 1) // (inputs[0].shape[0] * inputs[0].shape[1]), 1
        )

    def upload(arrays: Arrays) -> Tensor:
        kind = getattr(torch, arrays[0].dtype.name)
        stacked = torch.empty((len(arrays), *arrays[0].shape), dtype=kind, pin_memory=on_gpu)
        np.stack(arrays, out=stacked.numpy())
        return stacked.to(device, non_blocking=on_gpu)

    def launch(batch: list[tuple[T, Arrays]]) -> tuple[list[T], list[Tensor], Any]:
        with (
            torch.inference_mode(),
            torch.autocast(device.type, torch.bfloat16, enabled=settings.dtype != torch.float32),
        ):
            chosen = for_full_batches if len(batch) == size(batch[0][1]) else function
            outputs = chosen(*map(upload, zip(*(inputs for _, inputs in batch), strict=True)))
            fetched = [output.float().to("cpu", non_blocking=on_gpu) for output in outputs]
        return (
            [tag for tag, _ in batch],
            fetched,
            torch.cuda.current_stream(device).record_event() if on_gpu else None,
        )

    # One batch is launched ahead, so a GPU works while its last outputs are used and its next inputs cut.
    for (tags, outputs, done), _ in itertools.pairwise(
        itertools.chain(map(launch, _batches(items, size)), [([], [], None)])
    ):
        if done:
            done.synchronize()
        yield from zip(tags, zip(*(output.numpy() for output in outputs), strict=True), strict=True)
