"""Running a function over a stream of windows, in batches."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...datamodules.common.errors import UserError
from .compiling import compiled_or_plain
from .settings import Inference

Arrays = tuple[np.ndarray, ...]

# A CPU is fastest while a batch stays in its cache; a GPU needs much work at once.
_CPU_PIXELS, _GPU_PIXELS = 512 * 512, 16 * 768 * 768
_GPU_BYTES_PER_PIXEL = 4096  # of the hungriest network, with room to spare


def _pixels_per_batch(device: torch.device) -> int:
    if device.type != "cuda":
        return _CPU_PIXELS
    return min(torch.cuda.get_device_properties(device).total_memory // _GPU_BYTES_PER_PIXEL, _GPU_PIXELS)


@contextmanager
def exact_precision(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Autocast for bfloat16. What stays in float32 is true float32, where cuDNN by default rounds to ten bits."""
    libraries: tuple[Any, ...] = (torch.backends.cudnn, torch.backends.cuda.matmul) if device.type == "cuda" else ()
    allowed = [library for library in libraries if library.allow_tf32]
    try:
        for library in allowed:
            library.allow_tf32 = False
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype != torch.float32):
            yield
    finally:
        for library in allowed:
            library.allow_tf32 = True


def _batches[T](items: Iterable[tuple[T, Arrays]], size: Callable[[Arrays], int]) -> Iterator[list[tuple[T, Arrays]]]:
    for _, alike in itertools.groupby(items, lambda item: [array.shape for array in item[1]]):
        for first in alike:
            yield [first, *itertools.islice(alike, size(first[1]) - 1)]  # noqa: B031


def _area(inputs: Arrays) -> int:
    return inputs[0].shape[0] * inputs[0].shape[1]


def run_batched[T](
    function: Callable[..., tuple[Tensor, ...]],
    items: Iterable[tuple[T, Arrays]],
    device: torch.device,
    settings: Inference,
) -> Iterator[tuple[T, Arrays]]:
    """Apply a batch function to tagged inputs, whose first array is (H, W, ...), and yield each one's outputs."""
    on_gpu, usual = device.type == "cuda", _pixels_per_batch(device)
    compiled = compiled_or_plain(function, settings) if settings.compiled else function

    def size(inputs: Arrays) -> int:
        wanted = settings.batch_size or usual // _area(inputs)
        return max(min(wanted, settings.most_pixels // _area(inputs)) if settings.most_pixels else wanted, 1)

    def upload(arrays: Arrays) -> Tensor:
        kind = getattr(torch, arrays[0].dtype.name)
        stacked = torch.empty((len(arrays), *arrays[0].shape), dtype=kind, pin_memory=on_gpu)
        np.stack(arrays, out=stacked.numpy())
        return stacked.to(device, non_blocking=on_gpu)

    def fetch(batch: list[tuple[T, Arrays]]) -> list[Tensor] | None:
        """None if the device's memory does not suffice."""
        first = batch[0][1]
        chosen = (
            compiled if len(batch) == size(first) and settings.compiles((len(batch), *first[0].shape)) else function
        )
        try:
            with torch.inference_mode(), exact_precision(device, settings.dtype):
                outputs = chosen(*map(upload, zip(*(inputs for _, inputs in batch), strict=True)))
                return [output.float().to("cpu", non_blocking=on_gpu) for output in outputs]
        except torch.OutOfMemoryError:
            return None

    def launch(batch: list[tuple[T, Arrays]]) -> Iterator[tuple[list[T], list[Tensor], Any]]:
        if (fetched := fetch(batch)) is not None:
            yield (
                [tag for tag, _ in batch],
                fetched,
                torch.cuda.current_stream(device).record_event() if on_gpu else None,
            )
        elif len(batch) == 1:
            raise UserError("one window does not fit in the device's memory; give the model a smaller @window=N")
        else:
            settings.most_pixels = len(batch) // 2 * _area(batch[0][1])
            for smaller in _batches(batch, size):
                yield from launch(smaller)

    # One batch is launched ahead, so a GPU works while its last outputs are used and its next inputs cut.
    launched = itertools.chain.from_iterable(map(launch, _batches(items, size)))
    for (tags, outputs, done), _ in itertools.pairwise(itertools.chain(launched, [([], [], None)])):
        if done:
            done.synchronize()
        yield from zip(tags, zip(*(output.numpy() for output in outputs), strict=True), strict=True)
