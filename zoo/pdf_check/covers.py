"""Text that is still in the file, under a box, a picture or an annotation."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pypdfium2.raw as pdfium_c

from ...datamodules.images.pdf.drawing import TEXT, Item, outputs
from ...datamodules.images.pdf.geometry import Rect, around
from .sheet import Clue, Note, Sheet, differing
from .words import Glyph, Word, in_place_of, phrases, quoted, text_of

_THINNEST_COVER = 3  # points; thinner shapes are rules
_DEEPEST = 3


def covered_text(sheet: Sheet) -> Iterator[Clue | Note]:
    hidden = _hidden(sheet, _under_something(sheet))
    covered = [word for word in sheet.words if any(one in hidden and one.letter.isalnum() for one in word.glyphs)]
    showing = [word for word in sheet.words if hidden.isdisjoint(word.glyphs)]
    for phrase in phrases(covered):
        glyphs = [glyph for word in phrase for glyph in word.glyphs if glyph in hidden]
        place, old = around(glyph.rect for glyph in glyphs), text_of(phrase)
        drawn = min(glyph.item.order for glyph in glyphs)
        later = [word for word in in_place_of([Word(tuple(glyphs))], showing) if word.order > drawn]
        new = text_of(later) or " ".join(one.text for one in sheet.typed_over(place))
        figures = any(word.is_number for word in phrase)
        cover = sheet.shown[sheet.frame.window(place)]
        if new:
            if "".join(glyph.letter for glyph in glyphs) not in "".join(new.split()):
                sentence = f"{quoted(old)} is covered, and {quoted(new)} is written in its place."
                yield Clue(
                    "covered-text", sentence, around([place, *(w.rect for w in later)]), 0.97 if figures else 0.85
                )
        elif np.median(cover) < 64:
            yield f"A dark box hides {quoted(old)}, which is still in the file. This is how text is usually redacted."
        elif figures or (np.ptp(cover, axis=(0, 1)).max() < 32 and len(glyphs) > 2):
            yield Clue(
                "covered-text", f"{quoted(old)} is in the file, but is covered.", place, 0.8 if figures else 0.65
            )


def _under_something(sheet: Sheet) -> list[Glyph]:
    """A quick sieve: the glyphs whose middle lies within the bounds of something drawn later."""
    if not sheet.words:
        return []
    frame, items = sheet.drawing.frame(72), sheet.drawing.items
    covers = [(item.order, item.rect) for item in items if item.kind != TEXT]
    topmost = np.full(frame.shape, -1, np.int32)
    for order, rect in covers + [(len(items), one.rect) for one in sheet.markup]:
        if min(rect.width, rect.height) >= _THINNEST_COVER:
            topmost[frame.window(rect)] = order
    for field in set(sheet.drawing.annotations).difference(sheet.markup):  # a field may hide its own prompt
        topmost[frame.window(field.rect)] = -1

    def covered(glyph: Glyph) -> bool:
        x, y = (glyph.rect.x0 + glyph.rect.x1) / 2, (glyph.rect.y0 + glyph.rect.y1) / 2
        left, top, _, _ = frame.box(Rect(x, y, x, y))
        return bool(topmost[top, left] > glyph.item.order)

    return [glyph for word in sheet.words for glyph in word.glyphs if covered(glyph)]


def _hidden(sheet: Sheet, glyphs: list[Glyph]) -> set[Glyph]:
    """Those that have ink, and would not show even in a glaring colour.

    Asking the renderer settles transparency, blending, outlines and clipping at once.
    """
    if not glyphs:
        return set()
    depth: dict[Item, int] = defaultdict(int)  # text that lies on other text is tried apart from it
    for earlier, later in sorted(sheet.collisions, key=lambda pair: pair[1].item.order):
        depth[later.item] = min(max(depth[later.item], depth[earlier.item] + 1), _DEEPEST)
    hidden = set()
    for level in {depth[glyph.item] for glyph in glyphs}:
        tried = [glyph for glyph in glyphs if depth[glyph.item] == level]
        items = {glyph.item for glyph in tried}
        ink = sheet.drawing.opacity(sheet.frame, items) > 96
        with _in_magenta(items):
            seen = differing(sheet.drawing.render(sheet.frame), sheet.drawing.render(sheet.frame, items), by=24)
        for glyph in tried:
            window = sheet.frame.window(glyph.rect)
            if ink[window].mean() > 0.1 and seen[window][ink[window]].mean() < 0.2:
                hidden.add(glyph)
    return hidden


@contextmanager
def _in_magenta(items: set[Item]) -> Iterator[None]:
    colours = {item: outputs(pdfium_c.FPDFPageObj_GetFillColor, ctypes.c_uint, 4, item.handle) for item in items}
    for item in items:
        pdfium_c.FPDFPageObj_SetFillColor(item.handle, 255, 0, 255, 255)
    yield
    for item, colour in colours.items():
        pdfium_c.FPDFPageObj_SetFillColor(item.handle, *colour)
