"""A small cached summary of each sample's image and mask, so that checks need not decode them again."""

import functools
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..common.errors import FileError
from ..common.hashing import file_facts
from ..images.masks import lies_as_stored, read_mask
from ..images.page import upright
from ..images.reading import read_page
from ..manifests.samples import Sample, drawn_regions

SIDE = 64
_HEAD = struct.Struct("3q")


@dataclass(frozen=True, slots=True)
class Thumbnail:
    grey: np.ndarray
    shape: tuple[int, int]
    orientation: int
    localised: bool
    packed_cells: np.ndarray | None = None
    mask_shape: tuple[int, int] | None = None
    marked: int = 0
    """Pixels in the mask."""

    @property
    def edited(self) -> np.ndarray | None:
        """The cells that the mask touches."""
        return None if self.packed_cells is None else np.unpackbits(self.packed_cells).reshape(SIDE, SIDE).view(bool)


def _small(array: np.ndarray) -> np.ndarray:
    return cv2.resize(array, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _unpack(summary: bytes) -> tuple[np.ndarray, tuple[int, int], int]:
    height, width, number = _HEAD.unpack_from(summary)
    return np.frombuffer(summary, np.uint8, offset=_HEAD.size), (height, width), number


def _image_summary(page: int | None, image: str) -> bytes:
    decoded = read_page(image, page)
    grey = cv2.cvtColor(decoded.pixels, cv2.COLOR_RGB2GRAY)
    return _HEAD.pack(*decoded.shape, decoded.orientation) + _small(grey).tobytes()


def _mask_summary(mask: np.ndarray) -> bytes:
    return _HEAD.pack(*mask.shape, np.count_nonzero(mask)) + np.packbits(_small(mask * np.uint8(255))).tobytes()


def _summaries[K](
    what: str, files: Iterable[tuple[K, str]], summarise: Callable[[K, str], bytes]
) -> dict[K, dict[str, bytes | FileError]]:
    """By the way in which a file is read, and then by file."""
    ways = defaultdict(list)
    for way, file in files:
        ways[way].append(file)
    return {
        way: file_facts(f"thumbnails of {what} {way}", found, functools.partial(summarise, way), f"Reading {what}")
        for way, found in ways.items()
    }


def _thumbnail(sample: Sample, image: bytes | FileError, mask: bytes | FileError | None) -> Thumbnail | FileError:
    if isinstance(image, FileError):
        return image
    if isinstance(mask, FileError):
        return mask
    grey, shape, orientation = _unpack(image)
    if mask is None and (sample.polygons or sample.runs):
        try:
            mask = _mask_summary(drawn_regions(sample, shape, orientation))
        except FileError as error:
            return error
    if mask is None:
        return Thumbnail(grey.reshape(SIDE, SIDE), shape, orientation, sample.localised)
    cells, mask_shape, marked = _unpack(mask)
    if sample.frame == "stored" or lies_as_stored(mask_shape, shape, orientation):
        cells = np.packbits(upright(np.unpackbits(cells).reshape(SIDE, SIDE), orientation))
    return Thumbnail(grey.reshape(SIDE, SIDE), shape, orientation, True, cells if marked else None, mask_shape, marked)


def thumbnails(samples: Sequence[Sample]) -> list[Thumbnail | FileError]:
    images = _summaries("images", ((sample.page, sample.image) for sample in samples), _image_summary)
    ruled = ((sample.mask_rule, sample.mask) for sample in samples if sample.mask)
    masks = _summaries("masks", ruled, lambda rule, path: _mask_summary(read_mask(path, rule)))
    return [_thumbnail(s, images[s.page][s.image], masks[s.mask_rule][s.mask] if s.mask else None) for s in samples]
