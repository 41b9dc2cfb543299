"""A box or a patch of picture that hides some of a scan's writing."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

from ...datamodules.images.page import Page
from ...datamodules.images.pdf.drawing import TEXT
from ...datamodules.images.pdf.geometry import Frame, Rect
from .sheet import MOST_PLACES, Clue, Note, Sheet
from .words import in_place_of, quoted, text_of

_LETTER_HEIGHTS = 3, 40  # points, on a page of the width of A4
_A4_WIDTH = 595


def covered_scan(sheet: Sheet, scan: Page, frame: Frame) -> Iterator[Clue]:
    if not sheet.scan or not sheet.covers:
        return
    # New text would fill in much of what the box has erased.
    covered = sheet.drawing.render(frame, (item for item in sheet.drawing.items if item.kind == TEXT))
    to_page, drawn = np.linalg.inv(frame.to_pixels), min(image.order for image in sheet.scan)
    for box, letter in itertools.islice(erased_writing(scan.pixels, covered), MOST_PLACES):
        place, size = box.moved(to_page), 1.4 * letter * np.linalg.norm(to_page[:2, 1])
        if not (cover := sheet.cover_of(place, drawn)):
            continue
        later = [word for word in sheet.words if word.order > cover.order and word.size < 2.5 * size]
        read = text_of(in_place_of(place, sheet.ocr_words))
        old = (
            f"Writing in the scan, which the file's text layer reads as {quoted(read)},"
            if read
            else "Writing in the scan"
        )
        if new := text_of(in_place_of(place, later)) or sheet.text_typed_over(place):
            sentence = f"{old} is covered, and {quoted(new)} is written in its place."
            yield Clue("covered-text", sentence, place, 0.95)
        elif cover.fits(size) or not cover.is_picture:
            yield Clue("covered-text", f"{old} is covered by something laid over it.", place, 0.7)


def typed_amounts(sheet: Sheet) -> Iterator[Note]:
    """Pixel detectors see the scan alone, and text that hides nothing is no finding."""
    amounts = [word.text for word in sheet.words if word.is_amount and _on_scan(word.rect, sheet)] if sheet.scan else []
    if amounts:
        yield f"{quoted(' '.join(amounts))} is typed on the scan, and is no part of it. Forms are filled in this way."


def _on_scan(place: Rect, sheet: Sheet) -> bool:
    return any(place.share_in(image.rect) > 0.5 for image in sheet.scan)


def erased_writing(before: np.ndarray, after: np.ndarray) -> Iterator[tuple[Rect, float]]:
    """Where marks of the shape of letters have turned into paper, with their size. A stamp only adds ink."""
    old, new = (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) for pixels in (before, after))
    point = min(old.shape) / _A4_WIDTH
    low, high = (side * point for side in _LETTER_HEIGHTS)
    reach = max(round(6 * point), 3)
    # Ink is darker than the paper around it, so a white box on grey paper erases nothing.
    paper = cv2.morphologyEx(old, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    ink = cv2.subtract(paper, old) > 50
    erased = ink & (cv2.subtract(paper, new) < 25)
    if not erased.any():
        return
    _, marks, stats, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    share = np.bincount(marks[erased], minlength=len(stats)) / stats[:, cv2.CC_STAT_AREA].clip(min=1)
    sides = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]]
    letters = (share > 0.25) & (sides.max(1) >= low) & (sides.min(1) >= low / 3) & (sides.min(1) <= high)
    letters[0] = False
    joined = cv2.dilate((letters[marks] & erased).view(np.uint8), np.ones((reach | 1, 2 * reach | 1), np.uint8))
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        inside = np.unique(marks[top : top + height, left : left + width])
        size = float(np.median(sides[inside[letters[inside]], 1]))
        yield Rect(left + reach / 2, top + reach / 4, left + width - reach / 2, top + height - reach / 4), size
