"""A small cached summary of each sample's image and mask, so that checks need not decode them again."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..common.errors import FileError
from ..common.hashing import file_facts
from ..images.masks import draw_mask, read_mask
from ..images.reading import read_page
from ..manifests.samples import Sample

SIDE = 64
_HEAD = 24  # bytes: three int64


@dataclass(frozen=True, slots=True)
class Thumbnail:
    grey: np.ndarray
    shape: tuple[int, int]
    orientation: int
    localised: bool
    edited: np.ndarray | None = None
    """The cells that the mask touches."""
    mask_shape: tuple[int, int] | None = None
    marked: int = 0
    """Pixels in the mask."""


def _summary(array: np.ndarray, number: int) -> bytes:
    small = cv2.resize(array, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.array([*array.shape, number], np.int64).tobytes() + small.tobytes()


def _unpack(summary: bytes) -> tuple[np.ndarray, tuple[int, int], int]:
    height, width, number = np.frombuffer(summary[:_HEAD], np.int64).tolist()
    return np.frombuffer(summary, np.uint8, offset=_HEAD).reshape(SIDE, SIDE), (height, width), number


def _image_summary(image: str, page: int | None) -> bytes:
    decoded = read_page(image, page)
    return _summary(cv2.cvtColor(decoded.pixels, cv2.COLOR_RGB2GRAY), decoded.orientation)


def _mask_summary(mask: np.ndarray) -> bytes:
    return _summary(mask * np.uint8(255), int(np.count_nonzero(mask)))


def _mask_file_summary(path: str, rule: str) -> bytes:
    return _mask_summary(read_mask(path, rule))


def thumbnails(samples: Sequence[Sample]) -> list[Thumbnail | FileError]:
    images = {
        page: file_facts(
            f"image summary {page}",
            (sample.image for sample in samples if sample.page == page),
            functools.partial(_image_summary, page=page),
            "Reading images",
        )
        for page in {sample.page for sample in samples}
    }
    masks = {
        rule: file_facts(
            f"mask summary {rule}",
            (sample.mask for sample in samples if sample.mask and sample.mask_rule == rule),
            functools.partial(_mask_file_summary, rule=rule),
            "Reading masks",
        )
        for rule in {sample.mask_rule for sample in samples}
    }

    def thumbnail(sample: Sample) -> Thumbnail | FileError:
        image, mask = images[sample.page][sample.image], masks[sample.mask_rule].get(sample.mask or "")
        if isinstance(image, FileError):
            return image
        if isinstance(mask, FileError):
            return mask
        grey, shape, orientation = _unpack(image)
        if mask is None and sample.polygons:
            mask = _mask_summary(draw_mask(sample.polygons, shape))
        if mask is None:
            return Thumbnail(grey, shape, orientation, sample.localised)
        cells, mask_shape, marked = _unpack(mask)
        return Thumbnail(grey, shape, orientation, True, cells > 0 if marked else None, mask_shape, marked)

    return [thumbnail(sample) for sample in samples]
