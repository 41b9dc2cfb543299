"""Compressing pages, and the structure of a JPEG stream."""

import io
import re
from collections.abc import Iterator

import numpy as np
from PIL import Image

from .decoding import decode_image
from .page import Page

Quality = int | tuple[int, ...]
"""libjpeg's 1 to 100, or the 64 steps of a table."""
START_OF_SCAN, END_OF_IMAGE, RESTART_INTERVAL = 0xDA, 0xD9, 0xDD
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")


def encode(pixels: np.ndarray, quality: Quality | None, subsampling: int = 2) -> bytes:
    """JPEG at `quality`, or PNG for None. Subsampling 0 is 4:4:4 and 2 is 4:2:0."""
    buffer = io.BytesIO()
    if quality is None:
        Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    elif isinstance(quality, tuple):
        Image.fromarray(pixels).save(buffer, "JPEG", qtables=[quality, quality], subsampling=subsampling)
    else:
        Image.fromarray(pixels).save(buffer, "JPEG", quality=int(quality), subsampling=subsampling)
    return buffer.getvalue()


def compress(pixels: np.ndarray, quality: Quality | None, subsampling: int = 2) -> Page:
    """The page that saving and reopening would give."""
    return Page(pixels) if quality is None else decode_image(encode(pixels, quality, subsampling), "")


def segments(stream: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker after the start of the image with its bytes; a scan includes its coded data."""
    position = 2
    while found := _MARKER.search(stream, position):
        start, marker = found.start(), stream[found.start() + 1]
        if marker == END_OF_IMAGE:
            yield marker, found.group()
            return
        position = start + 2 + int.from_bytes(stream[start + 2 : start + 4], "big")
        if marker == START_OF_SCAN:
            following = _MARKER.search(stream, position)
            position = following.start() if following else len(stream)
        yield marker, stream[start:position]
