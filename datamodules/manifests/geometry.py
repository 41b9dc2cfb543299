"""An image's stored size and EXIF turn, from its header."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from ..common.errors import FileError
from ..common.files import read_bytes
from ..common.hashing import file_facts
from ..images.decoding import opened, orientation_of
from ..images.masks import same_proportions


class Geometry(NamedTuple):
    height: int
    width: int
    orientation: int

    @property
    def stored(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def upright(self) -> tuple[int, int]:
        return (self.width, self.height) if self.orientation >= 5 else self.stored


def turn_is_hidden(shape: tuple[int, int], orientation: int) -> bool:
    """Whether a mask has the same shape before the image's turn and after it."""
    return 1 < orientation < 5 or (orientation >= 5 and same_proportions(shape, shape[::-1]))


def geometry(locator: str) -> Geometry:
    with opened(read_bytes(locator), locator) as image:
        # The TIFF decoder turns the pixels itself, and a PNG would be decoded in search of a late tag.
        settled = image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info)
        return Geometry(image.height, image.width, 1 if settled else orientation_of(image))


def geometries(locators: Iterable[str]) -> dict[str, Geometry | FileError]:
    facts = file_facts("geometry", locators, lambda at: json.dumps(geometry(at)).encode(), "Reading headers")
    return {at: Geometry(*json.loads(fact)) if isinstance(fact, bytes) else fact for at, fact in facts.items()}
