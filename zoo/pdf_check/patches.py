"""A box or a patch of picture that hides some of a scan's writing."""

from collections.abc import Iterator

import cv2
import numpy as np

from ...datamodules.images.page import Page
from ...datamodules.images.pdf.geometry import Rect
from .sheet import Clue, Note, Sheet
from .words import quoted, text_of

_LETTER_HEIGHTS = 3, 40  # points, on a page of the width of A4
_A4_WIDTH = 595


def covered_scan(sheet: Sheet, page: Page, to_pixels: np.ndarray) -> Iterator[Clue | Note]:
    if page.beneath is None:
        return
    to_page = np.linalg.inv(to_pixels)
    for box in erased_writing(page.beneath.pixels, page.pixels):
        place = box.moved(to_page)
        words = [word for word in sheet.words if max(word.rect.share_in(place), place.share_in(word.rect)) > 0.15]
        if new := text_of(words) or " ".join(one.text for one in sheet.typed_over(place)):
            sentence = f"Writing in the scan is covered, and {quoted(new)} is written in its place."
            yield Clue("covered-text", sentence, place, 0.95)
        else:
            yield Clue("covered-text", "Writing in the scan is covered by something laid over it.", place, 0.7)


def erased_writing(before: np.ndarray, after: np.ndarray) -> Iterator[Rect]:
    """Where marks of the shape of letters have turned into paper. A signature or stamp only adds ink."""
    old, new = (cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) for pixels in (before, after))
    point = min(old.shape) / _A4_WIDTH
    low, high = (side * point for side in _LETTER_HEIGHTS)
    reach = max(round(6 * point), 3)
    # Ink is darker than the paper around it, so a white box on grey paper erases nothing.
    ink = cv2.morphologyEx(old, cv2.MORPH_BLACKHAT, np.ones((reach, reach), np.uint8)) > 50
    erased = ink & (cv2.subtract(new, old) > 50)
    if not erased.any():
        return
    _, marks, stats, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    share = np.bincount(marks[erased], minlength=len(stats)) / stats[:, cv2.CC_STAT_AREA].clip(min=1)
    sides = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]]
    letters = (share > 0.25) & (sides.max(1) >= low) & (sides.min(1) >= low / 3) & (sides.min(1) <= high)
    letters[0] = False
    joined = cv2.dilate((letters[marks] & erased).view(np.uint8), np.ones((reach // 2 | 1, 2 * reach | 1), np.uint8))
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(joined)[2][1:].tolist():
        yield Rect(left + reach / 2, top, left + width - reach / 2, top + height)
