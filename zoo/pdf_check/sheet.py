"""The page under examination, and what the checks say of it."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ...datamodules.images.pdf.drawing import Annotation, Drawing
from ...datamodules.images.pdf.geometry import Rect, around
from ...datamodules.images.pdf.scans import main_image, scanned_images
from .words import Glyph, Word, collisions, read_words

_DPI = 144


@dataclass(frozen=True)
class Clue:
    kind: str
    text: str
    rect: Rect
    score: float
    """The strength of the rule, not a probability."""


Note = str


class Sheet:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.drawing = Drawing(page)
        self.scan = scanned_images(self.drawing)
        self.frame = self.drawing.frame(_DPI)

    @functools.cached_property
    def words(self) -> list[Word]:
        """Without the OCR text that some scanners paint and then hide under the scan."""
        if not self.scan:
            return read_words(self.drawing)
        extent, earlier = around(image.rect for image in self.scan), self.drawing.items[: main_image(self.scan).order]
        return read_words(self.drawing, (item for item in earlier if item.rect.share_in(extent) > 0.5))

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

    def typed_over(self, place: Rect) -> list[Annotation]:
        """The text boxes of a PDF viewer that lie on a place."""
        return [one for one in self.markup if one.text.strip() and place.share_in(one.rect) > 0.3]

    def visible(self, glyphs: Iterable[Glyph]) -> set[Glyph]:
        """Those whose absence would show. They must not lie on each other."""
        glyphs = list(glyphs)
        if not glyphs:
            return set()
        changed = differing(self.shown, self.drawing.render(self.frame, {glyph.item for glyph in glyphs}))
        return {glyph for glyph in glyphs if changed[self.frame.window(glyph.rect)].mean() > 0.05}


def differing(one: np.ndarray, other: np.ndarray, by: int = 40) -> np.ndarray:
    return np.maximum.reduce(cv2.split(cv2.absdiff(one, other))) > by
