"""Pages and maps as pictures that lie within the HTML."""

import io
import struct
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from ...datamodules.common.markup import data_uri
from ...datamodules.images.jpeg import END_OF_IMAGE, encode, segments
from ...datamodules.images.overlay import HEAT, redness
from ...datamodules.images.page import Box, Page
from ...datamodules.images.resizing import resized
from .marks import surroundings

_LAYER_SIDE, _LAYER_LEVELS, _THUMBNAIL_HEIGHT = 1600, 16, 56
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # all but the two segments that say how the colours are coded
_FRAMES_THAT_BROWSERS_READ = (0xC0, 0xC1, 0xC2)
# EXIF orientation -> the first four terms of the SVG matrix that undoes it.
_TURNS = {
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, 1, -1, 0),
    7: (0, -1, -1, 0),
    8: (0, -1, 1, 0),
}


@dataclass(frozen=True)
class Picture:
    uri: str
    width: int
    height: int
    matrix: tuple[int, ...] = (1, 0, 0, 1, 0, 0)
    """Turns it upright."""


def _own_jpeg(page: Page) -> Picture | None:
    """Without its metadata, by which a browser would turn and tint it, and which tells where it was taken."""
    height, width = page.shape
    a, b, c, d = _TURNS.get(page.orientation, (1, 0, 0, 1))
    stored = (height, width) if a else (width, height)
    parts = [(marker, part) for marker, part in segments(page.jpeg or b"") if marker not in (*_METADATA, END_OF_IMAGE)]
    frames = [struct.unpack_from(">BHHB", part, 4) for marker, part in parts if marker in _FRAMES_THAT_BROWSERS_READ]
    if frames not in ([(8, *stored, 1)], [(8, *stored, 3)]):
        return None
    stream = b"".join([b"\xff\xd8", *(part for _, part in parts), b"\xff\xd9"])
    matrix = a, b, c, d, width * (a + c < 0), height * (b + d < 0)
    return Picture(data_uri(stream, "image/jpeg"), stored[1], stored[0], matrix)


def own_pixels(page: Page) -> Picture:
    """Never reduced or compressed again, since the traces of an edit are a few pixels wide."""
    return _own_jpeg(page) or Picture(data_uri(encode(page.pixels, None), "image/png"), *page.shape[::-1])


def layer(heatmap: np.ndarray, colour: tuple[int, int, int]) -> str | None:
    """The map in one colour, and clear where it is low. None if it is too faint to be seen."""
    levels = np.rint(redness(heatmap, _LAYER_SIDE) * (_LAYER_LEVELS - 1)).astype(np.uint8)
    if levels.max() < _LAYER_LEVELS // 5:
        return None
    image, content = Image.fromarray(levels), io.BytesIO()
    image.putpalette(bytes(colour) * _LAYER_LEVELS)
    image.save(content, "PNG", transparency=np.linspace(0, 255, _LAYER_LEVELS).astype(np.uint8).tobytes())
    return data_uri(content.getvalue(), "image/png")


def thumbnail(page: Page, box: Box | None) -> str:
    """A close-up of the box, or else the whole page, in about 2 kB."""
    left, top, right, bottom = surroundings(box or (0, 0, *page.shape[::-1]), page.shape)
    scale = _THUMBNAIL_HEIGHT / (bottom - top)
    inside = page.pixels[max(top, 0) : bottom, max(left, 0) : right]
    picture = resized(inside, tuple(max(round(side * scale), 1) for side in inside.shape[:2]))
    if box:
        corners = (np.reshape(box, (2, 2)) - (max(left, 0), max(top, 0))) * scale + [[-1], [1]]
        cv2.rectangle(picture, *corners.round().astype(int).tolist(), HEAT)
    return data_uri(encode(picture, 60), "image/jpeg")
