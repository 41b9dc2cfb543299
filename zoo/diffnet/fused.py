"""Both zero-sum filters, their magnitudes and their mix as one Triton operation, with its backward pass.

The compiler leaves depthwise convolutions to cuDNN, and so reads the input once for each family and
writes every response out. Tensors here are channels-last in shape as well: (N, H, W, C).
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

PIXELS, CHANNELS = 32, 64
"""The tile of one program."""
_TILES_PER_SUM = 32


@triton.jit
def _tile(tile, count, height, width, channels, PIXELS: tl.constexpr, CHANNELS: tl.constexpr):  # type: ignore[no-untyped-def]
    pixel = tile.to(tl.int64) * PIXELS + tl.arange(0, PIXELS)[:, None]
    channel = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    inside = (pixel < count * height * width) & (channel < channels)
    return pixel // (height * width), pixel // width % height, pixel % width, channel, inside


@triton.jit
def _forward(  # type: ignore[no-untyped-def]
    padded, taps, contract, mixed, responses, activity, count, height, width, channels,
    KEEP: tl.constexpr, PIXELS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    image, row, column, channel, inside = _tile(tl.program_id(0), count, height, width, channels, PIXELS, CHANNELS)
    corner, real = ((image * (height + 6) + row) * (width + 6) + column) * channels + channel, channel < channels
    first, second = tl.zeros((PIXELS, CHANNELS), tl.float32), tl.zeros((PIXELS, CHANNELS), tl.float32)
    for tap in range(49):
        values = tl.load(padded + corner + (tap // 7 * (width + 6) + tap % 7) * channels, inside, 0).to(tl.float32)
        first += values * tl.load(taps + tap * channels + channel, real, 0)
        second += values * tl.load(taps + (49 + tap) * channels + channel, real, 0)
    pixel = (image * height + row) * width + column
    weighted = tl.abs(first) * tl.load(contract + channel, real, 0)
    weighted += tl.abs(second) * tl.load(contract + channels + channel, real, 0)
    tl.store(mixed + pixel * channels + channel, weighted, inside)
    if KEEP:
        tl.store(responses + 2 * pixel * channels + channel, first, inside)
        tl.store(responses + (2 * pixel + 1) * channels + channel, second, inside)
        share = tl.sum(tl.abs(first) + tl.abs(second), 1, keep_dims=True)
        tl.store(activity + pixel * tl.num_programs(1) + tl.program_id(1), share, image < count)


@triton.jit
def _to_input(  # type: ignore[no-untyped-def]
    gradients, taps, out, count, height, width, channels, PIXELS: tl.constexpr, CHANNELS: tl.constexpr
):
    image, row, column, channel, inside = _tile(
        tl.program_id(0), count, height + 6, width + 6, channels, PIXELS, CHANNELS
    )
    total, real = tl.zeros((PIXELS, CHANNELS), tl.float32), channel < channels
    for tap in range(49):
        y, x = row - tap // 7, column - tap % 7
        reached = inside & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        at = gradients + 2 * ((image * height + y) * width + x) * channels + channel
        total += tl.load(at, reached, 0).to(tl.float32) * tl.load(taps + tap * channels + channel, real, 0)
        total += tl.load(at + channels, reached, 0).to(tl.float32) * tl.load(
            taps + (49 + tap) * channels + channel, real, 0
        )
    tl.store(out + ((image * (height + 6) + row) * (width + 6) + column) * channels + channel, total, inside)


@triton.jit
def _to_taps(  # type: ignore[no-untyped-def]
    padded, gradients, out, count, height, width, channels,
    TILES: tl.constexpr, PIXELS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    # Neighbouring programs take the 49 taps of the same pixels, which therefore stay in the cache.
    part, tap = tl.program_id(0) // 49, tl.program_id(0) % 49
    first, second = tl.zeros((PIXELS, CHANNELS), tl.float32), tl.zeros((PIXELS, CHANNELS), tl.float32)
    for step in range(TILES):
        image, row, column, channel, inside = _tile(
            part * TILES + step, count, height, width, channels, PIXELS, CHANNELS
        )
        source = ((image * (height + 6) + row + tap // 7) * (width + 6) + column + tap % 7) * channels + channel
        values = tl.load(padded + source, inside, 0).to(tl.float32)
        at = gradients + 2 * ((image * height + row) * width + column) * channels + channel
        first += values * tl.load(at, inside, 0).to(tl.float32)
        second += values * tl.load(at + channels, inside, 0).to(tl.float32)
    own = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)
    tl.store(out + (part * 98 + tap) * channels + own, tl.sum(first, 0), own < channels)
    tl.store(out + (part * 98 + 49 + tap) * channels + own, tl.sum(second, 0), own < channels)


def _sizes(padded: Tensor) -> tuple[int, int, int, int]:
    return padded.shape[0], padded.shape[1] - 6, padded.shape[2] - 6, padded.shape[3]


def _empty_outputs(padded: Tensor, taps: Tensor, contract: Tensor, keep: bool) -> tuple[Tensor, Tensor, Tensor]:
    count, height, width, channels = _sizes(padded)
    kept = count if keep else 0
    activity = padded.new_empty(kept, height, width, dtype=torch.float32)
    return (
        padded.new_empty(count, height, width, channels),
        activity,
        padded.new_empty(kept, height, width, 2, channels),
    )


@torch.library.custom_op("forgeryzoo::zero_sum_magnitudes", mutates_args=())
def zero_sum_magnitudes(padded: Tensor, taps: Tensor, contract: Tensor, keep: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The mix, from (N, H + 6, W + 6, C) maps, (2, 49, C) float32 taps and (2, C) float32 weights.

    With `keep`, which a backward pass needs, also the magnitudes' sum at each pixel and the responses.
    """
    count, height, width, channels = _sizes(padded)
    mixed, activity, responses = _empty_outputs(padded, taps, contract, keep)
    grid = triton.cdiv(count * height * width, PIXELS), triton.cdiv(channels, CHANNELS)
    shares = activity.new_empty(*activity.shape, grid[1])
    tensors = padded.contiguous(), taps.contiguous(), contract.contiguous(), mixed, responses, shares
    _forward[grid](*tensors, count, height, width, channels, keep, PIXELS, CHANNELS)
    return mixed, shares.sum(3), responses


@torch.library.custom_op("forgeryzoo::zero_sum_gradients", mutates_args=())
def _filter_gradients(padded: Tensor, taps: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    padded, taps, gradients = padded.contiguous(), taps.contiguous(), gradients.contiguous()
    count, height, width, channels = sizes = _sizes(padded)
    across, parts = triton.cdiv(channels, CHANNELS), triton.cdiv(count * height * width, PIXELS * _TILES_PER_SUM)
    to_input, to_taps = torch.empty_like(padded), taps.new_empty(parts, *taps.shape)
    _to_input[triton.cdiv(padded[..., 0].numel(), PIXELS), across](gradients, taps, to_input, *sizes, PIXELS, CHANNELS)
    _to_taps[49 * parts, across](padded, gradients, to_taps, *sizes, _TILES_PER_SUM, PIXELS, CHANNELS)
    return to_input, to_taps.sum(0)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:3], output[2])


def _backward(ctx: Any, to_mixed: Tensor, to_activity: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    padded, taps, contract, responses = ctx.saved_tensors
    to_magnitudes = to_mixed[..., None, :] * contract + to_activity[..., None, None]
    to_contract = (to_mixed[..., None, :] * responses.abs()).sum((0, 1, 2), dtype=torch.float32)
    return *_filter_gradients(padded, taps, (responses.sign() * to_magnitudes).to(padded.dtype)), to_contract, None


zero_sum_magnitudes.register_fake(_empty_outputs)
zero_sum_magnitudes.register_autograd(_backward, setup_context=_save)
_filter_gradients.register_fake(lambda padded, taps, _: (padded.new_empty(padded.shape), taps.new_empty(taps.shape)))
