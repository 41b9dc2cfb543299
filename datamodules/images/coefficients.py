"""A JPEG's stored DCT coefficients.

jpegio never sees a user's file, only a stream rebuilt from the segments that decoding needs, which
Pillow has decoded to its end.
"""

import functools
import importlib.util

import numpy as np

from ..common.errors import FileError, UserError
from .decoding import opened
from .jpeg import END_OF_IMAGE, RESTART_INTERVAL, START_OF_SCAN, encode, segments
from .jpegio_process import luma_magnitudes
from .page import Page, upright

_HUFFMAN_FRAMES = (0xC0, 0xC1, 0xC2)
_PROGRESSIVE = 0xC2
_HUFFMAN_TABLE, _QUANTIZATION_TABLE = 0xC4, 0xDB
_TABLES = (_HUFFMAN_TABLE, _QUANTIZATION_TABLE, RESTART_INTERVAL)


def require_jpegio() -> None:
    if importlib.util.find_spec("jpegio") is None:
        raise UserError("stored DCT coefficients need jpegio (Linux x86-64): pip install jpegio")


@functools.cache
def _standard_tables() -> bytes:
    stream = encode(np.zeros((8, 8, 3), np.uint8), 75)
    return b"".join(body for marker, body in segments(stream) if marker == _HUFFMAN_TABLE)


def _rebuild(stream: bytes) -> bytes | None:
    kept = [(m, body) for m, body in segments(stream) if m in (*_HUFFMAN_FRAMES, *_TABLES, START_OF_SCAN)]
    markers = [marker for marker, _ in kept]
    frames = [(marker, body) for marker, body in kept if marker in _HUFFMAN_FRAMES]
    if len(frames) != 1 or START_OF_SCAN not in markers:  # none, if the coding is arithmetic
        return None
    first_scan = markers.index(START_OF_SCAN)
    frame, header = frames[0]
    if frame != _PROGRESSIVE and kept[first_scan][1][4] == header[9]:
        kept = kept[: first_scan + 1]  # this scan has every component, and Pillow checks nothing after it
    # Pillow's libjpeg-turbo supplies the standard Huffman tables where a file has none, and jpegio's does not.
    rebuilt = b"\xff\xd8" + _standard_tables() + b"".join(body for _, body in kept) + bytes([0xFF, END_OF_IMAGE])
    try:
        with opened(rebuilt, "") as image:
            image.draft("L", (1, 1))
            image.load()
    except FileError:
        return None
    return rebuilt


def stored_coefficients(page: Page) -> np.ndarray | None:
    """Magnitudes of the quantized luma coefficients, upright, or None if the page has none to give.

    The shape is (block rows, block columns, 8, 8). Partial blocks at the edges are included, so the
    first block starts at `-(-page.grid % 8)`.
    """
    stream = _rebuild(page.jpeg) if page.jpeg else None
    if stream is None:
        return None
    require_jpegio()
    if (luma := luma_magnitudes(stream)) is None:
        return None
    blocks = upright(luma.reshape(len(luma) // 8, 8, -1, 8).swapaxes(1, 2), page.orientation)
    if page.orientation >= 5:
        blocks = blocks.swapaxes(2, 3)
    expected = [-(-(side + -start % 8) // 8) for side, start in zip(page.shape, page.grid, strict=True)]
    return blocks if list(blocks.shape[:2]) == expected else None  # luma itself can be subsampled
