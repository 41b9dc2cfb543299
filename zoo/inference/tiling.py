"""Covering a page with windows, and putting their maps together again."""

from collections.abc import Callable, Iterable

import numpy as np

from ...datamodules.images.page import Box, Page


def starts(length: int, window: int, stride: int) -> list[int]:
    """The last window is moved back to end at the border; a short side is centred in one window."""
    if length <= window:
        return [-((window - length) // 2)]
    return [*range(0, length - window, stride), length - window]


def cover(shape: tuple[int, int], window: int, stride: int | None = None) -> list[Box]:
    rows, columns = (starts(side, window, stride or window) for side in shape)
    return [(left, top, left + window, top + window) for top in rows for left in columns]


def _on_grid(page: Page, spans: Callable[[int], Iterable[tuple[int, int]]]) -> list[Box]:
    """`spans` cuts a length into (start, size) pairs, counted from the JPEG block that holds the page's corner."""
    rows, columns = (
        [(at + grid % -8, at + grid % -8 + size) for at, size in spans(side - grid % -8)]
        for side, grid in zip(page.shape, page.grid, strict=True)
    )
    return [(left, top, right, bottom) for top, bottom in rows for left, right in columns]


def cover_on_grid(page: Page, window: int, multiple: int, smallest: int) -> list[Box]:
    """Windows of one size, at most `window` a side, that waste little."""

    def spans(length: int) -> Iterable[tuple[int, int]]:
        count = -(-length // window)
        size = max(-(-length // (count * multiple)) * multiple, smallest)
        return ((8 * int(at), size) for at in np.linspace(0, max(-(-(length - size) // 8), 0), count))

    return _on_grid(page, spans)


def patches_on_grid(page: Page, window: int, multiple: int) -> list[Box]:
    """Patches that do not overlap, the last of each row and column padded to a multiple."""
    return _on_grid(
        page, lambda n: ((at, min(window, -((at - n) // multiple) * multiple)) for at in range(0, n, window))
    )


def _overlap(box: Box, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
    """Where a box meets the page, as slices of the page and of the window."""
    left, top, right, bottom = box
    x0, y0, x1, y1 = max(left, 0), max(top, 0), min(right, shape[1]), min(bottom, shape[0])
    return np.s_[y0:y1, x0:x1], np.s_[y0 - top : y1 - top, x0 - left : x1 - left]


class MaximumCanvas:
    """Keeps the larger value where windows overlap."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.map = np.zeros(shape, np.float32)

    def add(self, box: Box, values: np.ndarray) -> None:
        on_page, in_window = _overlap(box, self.map.shape)
        np.maximum(self.map[on_page], values[in_window], out=self.map[on_page])


def hann_blend(shape: tuple[int, int], window: int, stride: int, scores: np.ndarray) -> np.ndarray:
    """The Hann-weighted mean of one score per window of `cover(shape, window, stride)`.

    The taper is sampled at pixel centres, so it is never zero and the border still gets a score. It is
    separable, which makes the whole blend two matrix products.
    """
    taper = np.sin(np.pi * (np.arange(window) + 0.5) / window) ** 2

    def weights(side: int) -> np.ndarray:
        offsets = np.arange(side)[:, None] - starts(side, window, stride)
        matrix = np.where((offsets >= 0) & (offsets < window), taper[offsets.clip(0, window - 1)], 0)
        return (matrix / matrix.sum(1, keepdims=True)).astype(np.float32)

    rows, columns = weights(shape[0]), weights(shape[1])
    blended = rows @ (scores.astype(np.float32).reshape(rows.shape[1], -1) @ columns.T)
    return blended.clip(0, 1, out=blended)
