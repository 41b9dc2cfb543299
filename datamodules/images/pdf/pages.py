"""A PDF page as a `Page`."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ...common.errors import FileError
from ..decoding import MAX_PIXELS, TOO_MANY_PIXELS, decode_image, squared
from ..jpeg import with_end_marker
from ..page import Origin, Page
from .drawing import IMAGE, Drawing, Item, opened
from .geometry import Frame, Rect, affine, around, fitting
from .scans import Picture, dpi_of, find_picture, orientation_of, scanned_images

RENDER_DPI = 200
_FINEST_DPI = 600
_PROFILE_SHIFT = 48  # grey levels; a colour profile changes less, and a mask or a remapping of colours more


def count_pages(data: bytes, name: str) -> int:
    with opened(data, name) as document:
        return len(document)


def read_page(data: bytes, name: str, index: int) -> Page:
    with opened(data, name) as document:
        drawing = Drawing(document[index])
        if not drawing.rect.area:
            raise FileError(name, f"page {index + 1} has no area, since its crop box lies outside it; replace it")
        if any(math.prod(item.handle.get_px_size()) > MAX_PIXELS for item in drawing.items if item.kind == IMAGE):
            raise FileError(name, TOO_MANY_PIXELS)
        if images := scanned_images(drawing):
            page, to_pixels = _scan(drawing, images, name)
        else:
            frame = drawing.frame(RENDER_DPI)
            page, to_pixels = Page(drawing.render(frame)), frame.to_pixels
    return replace(page, origin=Origin(data, index + 1, to_pixels, born_digital=not images))


def _scan(drawing: Drawing, images: list[Item], name: str) -> tuple[Page, np.ndarray]:
    picture = find_picture(images, drawing)
    if picture and (found := _picture(drawing, picture, name)):
        page, frame = found
        square = squared(page, *np.linalg.norm(np.linalg.inv(frame.to_pixels)[:2, :2], axis=0))
        if square.stretched and page.beneath:
            square = replace(square, beneath=Page(cv2.resize(page.beneath.pixels, square.shape[::-1]), stretched=True))
        return square, fitting(frame.rect, Rect(0, 0, *square.shape[::-1])) @ frame.to_pixels
    frame = drawing.frame(min(max(RENDER_DPI, *map(dpi_of, images)), _FINEST_DPI))
    over = _drawn_over(drawing, images)
    alone = drawing.render(frame, over, annotations=False)
    return _overlaid(Page(alone), alone, drawing, frame, over), frame.to_pixels


def _drawn_over(drawing: Drawing, images: list[Item]) -> list[Item]:
    first, extent, own = min(image.order for image in images), around(image.rect for image in images), set(images)
    return [item for item in drawing.items[first:] if item not in own and (item.rect & extent).area]


def _picture(drawing: Drawing, picture: Picture, name: str) -> tuple[Page, Frame] | None:
    """The picture in its own pixels; None if it shows through a mask, which may be much finer than they are."""
    whole = picture.frame
    if math.prod(whole.shape) > MAX_PIXELS:
        raise FileError(name, TOO_MANY_PIXELS)
    visible = Rect(*(around(strip.rect for strip in picture.strips).moved(whole.to_pixels) & whole.rect).rounded())
    if not visible.area:
        return None
    # A page box that is rounded to whole points shaves an edge, which is not worth the stream.
    shaved = max(whole.rect.width - visible.width, whole.rect.height - visible.height) <= 4
    left, top, right, bottom = box = (whole.rect if shaved else visible).rounded()
    frame = Frame(affine(1, 0, 0, 1, -left, -top) @ whole.to_pixels, (bottom - top, right - left))
    over = _drawn_over(drawing, picture.strips)
    alone = drawing.render(frame, over, annotations=False)
    stored = _jpeg(drawing, picture, name)
    stored = stored.crop(box) if stored and not shaved else stored
    if stored and _look_alike(stored.pixels, alone):
        return _overlaid(stored, alone, drawing, frame, over), frame
    first = picture.strips[0]
    coarse = dpi_of(first) < RENDER_DPI - 1 and first.handle.get_metadata().bits_per_pixel > 1
    if coarse and (drawing.opacity(frame, picture.strips) < 128).mean() > 0.5:
        return None
    return _overlaid(Page(alone), alone, drawing, frame, over), frame


def _jpeg(drawing: Drawing, picture: Picture, name: str) -> Page | None:
    if any(strip.handle.get_filters(skip_simple=True) != ["DCTDecode"] for strip in picture.strips):
        return None
    parts = []
    for strip in picture.strips:
        stream = with_end_marker(bytes(strip.handle.get_data(decode_simple=True)), name)
        parts.append(decode_image(stream, name, orientation=orientation_of(strip, drawing)))
    axis, first = picture.axis, parts[0]
    starts = np.cumsum([0, *(part.shape[axis] for part in parts)])
    if starts[-1] != picture.frame.shape[axis] or {part.shape[1 - axis] for part in parts} != {
        picture.frame.shape[1 - axis]
    }:
        return None
    if len(parts) == 1:
        return first
    pixels = np.concatenate([part.pixels for part in parts], axis)
    one_grid = len({(start + part.grid[axis]) % 8 for start, part in zip(starts, parts, strict=False)}) == 1
    one_table = first.table is not None and all(np.array_equal(part.table, first.table) for part in parts)  # type: ignore[arg-type]
    return Page(pixels, first.table, first.grid) if one_grid and one_table else Page(pixels)


def _look_alike(stored: np.ndarray, shown: np.ndarray) -> bool:
    """Masks, clipping paths and colour spaces can all make a viewer show something other than the stream."""
    gaps = cv2.absdiff(*(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) for pixels in (stored, shown)))
    inner = gaps[4:-4, 4:-4] if min(gaps.shape) > 8 else gaps
    return bool(inner.max() <= _PROFILE_SHIFT and cv2.mean(inner)[0] <= _PROFILE_SHIFT / 2)


def _overlaid(scan: Page, alone: np.ndarray, drawing: Drawing, frame: Frame, over: list[Item]) -> Page:
    """Only the pixels that are drawn over change."""
    if not over and not drawing.annotations:
        return scan
    shown = drawing.render(frame)
    untouched = cv2.inRange(shown, alone, alone)
    if untouched.all():
        return scan
    return Page(cv2.copyTo(scan.pixels, untouched, shown), scan.table, scan.grid, beneath=scan)
