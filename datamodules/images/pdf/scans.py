"""Whether a PDF page is a scan, and where the scan's pixels lie on it."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pypdfium2 as pdfium

from .drawing import IMAGE, TEXT, Drawing, Item
from .geometry import UNIT, Frame, Rect, affine, around, fitting, six

_LEAST_SHARE = 0.2  # of the page; smaller pictures beside text are logos and illustrations
_MOST_LETTERS_OVER = 500  # more make the picture a letterhead
_MOST_LETTERS_BESIDE = 4000  # times the picture's share of the page
_CELLS = 256

# Signs of the matrix (a, b, c, d) that places an image on the screen -> EXIF orientation.
_ORIENTATIONS = {
    (1, 0, 0, -1): 1,
    (-1, 0, 0, -1): 2,
    (-1, 0, 0, 1): 3,
    (1, 0, 0, 1): 4,
    (0, 1, -1, 0): 5,
    (0, 1, 1, 0): 6,
    (0, -1, 1, 0): 7,
    (0, -1, -1, 0): 8,
}


def _letters(item: Item) -> float:
    """About how many. A path counts as one, since text may have been turned into outlines."""
    return 2 * max(item.rect.width, item.rect.height) / max(item.font_size, 1) if item.kind == TEXT else 1


def _on_any(images: list[Item]) -> Callable[[Item], bool]:
    """Whether most of an item lies on the images. The gaps between scattered ones are no part of them."""
    extent, covered = around(image.rect for image in images), np.zeros((_CELLS, _CELLS), bool)
    if not extent.area:
        return lambda _: False
    to_cells = fitting(extent, Rect(0, 0, _CELLS, _CELLS))

    def cells(item: Item) -> np.ndarray:
        left, top, right, bottom = (max(int(edge), 0) for edge in item.rect.moved(to_cells))
        return covered[top : bottom + 1, left : right + 1]

    for image in images:
        cells(image)[:] = True
    return lambda item: item.rect.share_in(extent) > 0.5 and 2 * cells(item).sum() >= cells(item).size


def scanned_images(drawing: Drawing) -> list[Item]:
    """The page's images if they are what it is about, and none if it is born digital."""
    images = [item for item in drawing.items if item.kind == IMAGE and abs(np.linalg.det(item.matrix)) > 1e-6]
    if not images or len(images) == len(drawing.items):
        return images
    share = min(sum(image.rect.area for image in images) / drawing.rect.area, 1)
    if share < _LEAST_SHARE:
        return []
    first, lies_on_picture = main_image(images).order, _on_any(images)
    others = [(item, lies_on_picture(item)) for item in drawing.items if item.kind != IMAGE]
    over = sum(_letters(item) for item, on_picture in others if on_picture and item.order > first)
    beside = sum(_letters(item) for item, on_picture in others if not on_picture)
    return images if over <= _MOST_LETTERS_OVER and beside <= _MOST_LETTERS_BESIDE * share else []


def main_image(images: list[Item]) -> Item:
    """The topmost of the largest."""
    largest = max(image.rect.area for image in images)
    return [image for image in images if image.rect.area > 0.95 * largest][-1]


def dpi_of(image: Item) -> float:
    return float(72 * np.sqrt(np.prod(image.handle.get_px_size(), dtype=float) / abs(np.linalg.det(image.matrix))))


def _turn(image: Item, drawing: Drawing) -> np.ndarray:
    """The quarter turn or flip that is nearest to how the image is shown."""
    a, b, c, d = six(drawing.to_screen @ image.matrix)[:4]
    kept = (a, 0, 0, d) if abs(a * d) >= abs(b * c) else (0, b, c, 0)
    return affine(*np.sign(kept), 0, 0)  # type: ignore[call-arg]


def orientation_of(image: Item, drawing: Drawing) -> int:
    return _ORIENTATIONS[tuple(map(int, six(_turn(image, drawing))[:4]))]  # type: ignore[index]


def _upright_size(image: Item, drawing: Drawing) -> tuple[int, int]:
    width, height = image.handle.get_px_size()
    return (height, width) if orientation_of(image, drawing) >= 5 else (width, height)


@dataclass(frozen=True, eq=False)
class Picture:
    """One image, or the strips that a scanner cut it into."""

    strips: list[Item]
    axis: int
    """0 if the strips lie below each other, and 1 if side by side."""
    frame: Frame
    """The picture's own pixels, upright."""


def find_picture(images: list[Item], drawing: Drawing) -> Picture | None:
    """None if the images are several pictures, or the layers of one."""
    main = main_image(images)
    turn, size = _turn(main, drawing), _upright_size(main, drawing)
    if not all(size):
        return None
    to_pixels = fitting(UNIT.moved(turn), Rect(0, 0, *size)) @ turn @ np.linalg.inv(main.matrix)
    places = {image: UNIT.moved(to_pixels @ image.matrix) for image in images}
    sizes = {image: _upright_size(image, drawing) for image in images}
    axis, strips = max(((axis, _strips(main, places, sizes, axis)) for axis in (0, 1)), key=lambda pair: len(pair[1]))
    extent, rest = around(strip.rect for strip in strips), set(images).difference(strips)
    showing = [image for image in rest if image.order > main.order or image.rect.share_in(extent) < 0.95]
    if sum(image.rect.area for image in showing) > 0.1 * extent.area:
        return None
    ends = [0, *itertools.accumulate(sizes[strip][1 - axis] for strip in strips)]
    slots = [Rect(a, 0, b, size[1]) if axis else Rect(0, a, size[0], b) for a, b in itertools.pairwise(ends)]
    whole = around(slots)
    to_pixels = fitting(around(places[strip] for strip in strips), whole) @ to_pixels
    for strip, slot in zip(strips, slots, strict=True):
        _snap(strip, slot, to_pixels)
    return Picture(strips, axis, Frame(to_pixels, (round(whole.height), round(whole.width))))


def _strips(main: Item, places: dict[Item, Rect], sizes: dict[Item, tuple[int, int]], axis: int) -> list[Item]:
    """The images that continue the main one, edge to edge and at its scale."""
    along = 1 - axis
    alike = [
        image
        for image, place in places.items()
        if sizes[image][axis] == sizes[main][axis]
        and abs(place[axis]) < 2
        and np.allclose((place.width, place.height), sizes[image], rtol=0.01, atol=1)
    ]
    alike.sort(key=lambda image: places[image][along])
    joined = all(abs(places[a][along + 2] - places[b][along]) < 2 for a, b in itertools.pairwise(alike))
    return alike if joined else [main]


def _snap(image: Item, slot: Rect, to_pixels: np.ndarray) -> None:
    """PDFium widens an image to whole pixels, and resamples it if rounding has made it a hair too large."""
    placed = to_pixels @ image.matrix
    matrix = np.linalg.inv(to_pixels @ image.outer) @ fitting(UNIT.moved(placed), slot.grown(-0.1)) @ placed
    image.handle.set_matrix(pdfium.PdfMatrix(*six(matrix)))
