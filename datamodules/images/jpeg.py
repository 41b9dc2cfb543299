"""Compressing pages, and the structure of a JPEG stream."""

import io
import re
from collections.abc import Iterator

import numpy as np
from PIL import Image

from ..common.errors import FileError
from .decoding import decode_image
from .page import Page

Quality = int | tuple[int, ...]
"""libjpeg's 1 to 100, or the 64 steps of a table."""
START_OF_SCAN, END_OF_IMAGE, RESTART_INTERVAL = 0xDA, 0xD9, 0xDD
_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
_END = bytes([0xFF, END_OF_IMAGE])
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


def with_end_marker(data: bytes, name: str) -> bytes:
    """Some cameras and scanners leave out a JPEG's last two bytes. Any other file is returned as it is."""
    if not data.startswith(b"\xff\xd8") or data.endswith(_END):
        return data
    parts = list(segments(data))
    if not parts or parts[-1][0] != START_OF_SCAN:
        return data
    # Given the marker, libjpeg makes up whatever is missing. If nothing is, noise before the marker changes no pixel.
    noise = b"".join(bytes(range(1, 255, 3)) + bytes([0xFF, restart]) for restart in [*range(0xD0, 0xD8)] * 2)
    data = data.removesuffix(b"\xff")
    plain, noisy = (decode_image(data + filling + _END, name).pixels for filling in (b"", noise))
    if not (np.array_equal(plain, noisy) and _has_every_scan(parts)):
        raise FileError(name, "truncated: the end of the picture is missing; replace it")
    return data + _END


def _has_every_scan(parts: list[tuple[int, bytes]]) -> bool:
    """Whether the scans hold the last bit of all 64 coefficients of each component."""
    components, finished = 0, set[tuple[int, int]]()
    for marker, body in parts:
        if marker in _FRAMES:
            components = body[9]
        elif marker == START_OF_SCAN and len(body) > 4 and len(body) >= (end := 5 + 2 * body[4]) + 3:
            first, last, bits = body[end : end + 3]
            if not bits & 0x0F:
                finished |= {(component, index) for component in body[5:end:2] for index in range(first, last + 1)}
    return len(finished) == 64 * components
