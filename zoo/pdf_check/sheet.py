"""The page under examination, and what the checks say of it."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ...datamodules.images.pdf.drawing import IMAGE, TEXT, Annotation, Drawing, Item
from ...datamodules.images.pdf.geometry import Rect, around
from ...datamodules.images.pdf.scans import find_picture, main_image, scanned_images
from .words import Glyph, Word, collisions, read_words

MOST_PLACES = 200
"""That one check weighs on a page."""
_DPI = 144
_THINNEST_COVER = 3  # points; thinner shapes are rules
_ICONS = (pdfium_c.FPDF_ANNOT_TEXT, pdfium_c.FPDF_ANNOT_FILEATTACHMENT, pdfium_c.FPDF_ANNOT_SOUND)


@dataclass(frozen=True)
class Clue:
    kind: str
    text: str
    rect: Rect
    score: float
    """The strength of the rule, not a probability."""


Note = str


@dataclass(frozen=True)
class Cover:
    """Something that may hide what was drawn before it."""

    order: int
    rect: Rect
    is_picture: bool

    def fits(self, line_height: float) -> bool:
        """Whether it is a patch for a line or two. Signatures and stamps are taller."""
        return min(self.rect.width, self.rect.height) < 3 * line_height


def _hide_icons(page: pdfium.PdfPage) -> None:
    """A sticky note is put on the very figure that it speaks of."""
    for index in range(pdfium_c.FPDFPage_GetAnnotCount(page)):
        handle = pdfium_c.FPDFPage_GetAnnot(page, index)
        if pdfium_c.FPDFAnnot_GetSubtype(handle) in _ICONS:
            pdfium_c.FPDFAnnot_SetFlags(handle, pdfium_c.FPDF_ANNOT_FLAG_HIDDEN)
        pdfium_c.FPDFPage_CloseAnnot(handle)


class Sheet:
    def __init__(self, page: pdfium.PdfPage) -> None:
        _hide_icons(page)
        self.drawing = Drawing(page)
        images = scanned_images(self.drawing)
        picture = find_picture(images, self.drawing) if images else None
        self.scan = picture.strips if picture else images
        self.frame = self.drawing.frame(_DPI)

    @functools.cached_property
    def _under_scan(self) -> set[Item]:
        """Some scanners paint their OCR text, and then hide it under the scan."""
        if not self.scan:
            return set()
        extent, earlier = around(image.rect for image in self.scan), self.drawing.items[: main_image(self.scan).order]
        return {item for item in earlier if item.rect.share_in(extent) > 0.5}

    @functools.cached_property
    def words(self) -> list[Word]:
        return read_words(self.drawing, set(self.drawing.items) - self._under_scan)

    @functools.cached_property
    def ocr_words(self) -> list[Word]:
        return read_words(self.drawing, self._under_scan.union(self.drawing.unseen))

    @functools.cached_property
    def collisions(self) -> list[tuple[Glyph, Glyph]]:
        return collisions(self.words)

    @functools.cached_property
    def shown(self) -> np.ndarray:
        return self.drawing.render(self.frame)

    @functools.cached_property
    def markup(self) -> list[Annotation]:
        """The annotations that are no form fields or signature fields."""
        return [one for one in self.drawing.annotations if one.subtype != pdfium_c.FPDF_ANNOT_WIDGET]

    @functools.cached_property
    def covers(self) -> list[Cover]:
        """In the order of drawing."""
        items, scan = self.drawing.items, set(self.scan)
        found = [
            Cover(item.order, item.rect, item.kind == IMAGE) for item in items if item.kind != TEXT and item not in scan
        ]
        found += [Cover(len(items), one.rect, one.subtype == pdfium_c.FPDF_ANNOT_STAMP) for one in self.markup]
        return [cover for cover in found if min(cover.rect.width, cover.rect.height) >= _THINNEST_COVER]

    def cover_of(self, place: Rect, after: int) -> Cover | None:
        """The smallest, since a frame or a watermark lies over everything."""
        over = (cover for cover in self.covers if cover.order > after and place.share_in(cover.rect) > 0.3)
        return min(over, key=lambda cover: cover.rect.area, default=None)

    def typed_over(self, place: Rect) -> list[Annotation]:
        """The text boxes of a PDF viewer that lie on a place."""
        return [one for one in self.markup if one.text.strip() and place.share_in(one.rect) > 0.3]

    def text_typed_over(self, place: Rect) -> str:
        return " ".join(box.text for box in self.typed_over(place))

    def is_dark(self, place: Rect) -> bool:
        return bool(np.quantile(self.shown[self.frame.window(place)], 0.8) < 64)

    def visible(self, glyphs: Iterable[Glyph]) -> set[Glyph]:
        """Those whose absence would show. They must not lie on each other."""
        glyphs = list(glyphs)
        if not glyphs:
            return set()
        changed = differing(self.shown, self.drawing.render(self.frame, {glyph.item for glyph in glyphs}))
        return {glyph for glyph in glyphs if changed[self.frame.window(glyph.rect)].mean() > 0.05}


def redaction(hidden: str) -> Note:
    return f"A dark box hides {hidden}, which is still in the file. Text is often redacted in this way."


def differing(one: np.ndarray, other: np.ndarray, by: int = 40) -> np.ndarray:
    return np.maximum.reduce(cv2.split(cv2.absdiff(one, other))) > by
