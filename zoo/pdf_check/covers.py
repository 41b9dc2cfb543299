"""Text that is still in the file, under a box, a picture or an annotation."""

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pypdfium2.raw as pdfium_c

from ...datamodules.images.pdf.drawing import Item, outputs
from ...datamodules.images.pdf.geometry import Rect, around
from .sheet import MOST_PLACES, Clue, Note, Sheet, differing, redaction
from .words import Glyph, Word, in_place_of, phrases, quoted, text_of

_DEEPEST = 3


def covered_text(sheet: Sheet) -> Iterator[Clue | Note]:
    hidden = _hidden(sheet, _under_something(sheet))
    if not hidden:
        return
    showing = [word for word in sheet.words if not any(glyph in hidden for glyph in word.glyphs)]
    covered = [word for word in sheet.words if any(one in hidden and one.letter.isalnum() for one in word.glyphs)]
    for phrase in phrases(covered)[:MOST_PLACES]:
        drawn, size = min(word.order for word in phrase), phrase[0].size
        later = in_place_of(around(word.rect for word in phrase), showing)
        later = [word for word in later if word.order > drawn and 0.6 < word.size / size < 1.6]
        changed = [word for word in phrase if not _is_drawn_again(word, hidden, in_place_of(word.rect, later))]
        if changed and _letters(phrase) != _letters(later):
            glyphs = [glyph for word in changed for glyph in word.glyphs if glyph in hidden]
            yield from _judge(sheet, changed, glyphs, in_place_of(around(glyph.rect for glyph in glyphs), later))


def _letters(words: list[Word]) -> str:
    return "".join(filter(str.isalnum, text_of(words)))


def _is_drawn_again(word: Word, hidden: dict[Glyph, bool], later: list[Word]) -> bool:
    """Layout programs often paint a background over text, and then the same text once more."""
    lengthened = any(new.is_number and len(_letters([new])) > len(_letters([word])) for new in later)
    looks_the_same = all(hidden.get(glyph, True) for glyph in word.glyphs if glyph.letter.isalnum())
    return word.text in (new.text for new in later) or (looks_the_same and not lengthened)


def _judge(sheet: Sheet, phrase: list[Word], glyphs: list[Glyph], later: list[Word]) -> Iterator[Clue | Note]:
    place, old = around(glyph.rect for glyph in glyphs), quoted(text_of(phrase))
    if not (cover := sheet.cover_of(glyphs[0].rect, glyphs[0].item.order)):
        return
    # An edit is laid on the finished page. A template's own text is covered before the body is drawn.
    following = sum(word.order > cover.order for word in sheet.words)
    if following > max(len(sheet.words) / 2, 30) and not any(word.is_amount for word in phrase):
        return
    figures, fits = any(word.is_number for word in phrase), cover.fits(glyphs[0].size)
    blank = np.ptp(sheet.shown[sheet.frame.window(place)], axis=(0, 1)).max() < 32
    if new := text_of(later) or sheet.text_typed_over(place):
        sentence = f"{old} is covered, and {quoted(new)} is written in its place."
        yield Clue("covered-text", sentence, around([place, *(word.rect for word in later)]), 0.97 if figures else 0.85)
    elif sheet.is_dark(place):
        yield redaction(old)
    elif (figures and fits) or (blank and len(glyphs) > 2 and (fits or not cover.is_picture)):
        yield Clue("covered-text", f"{old} is in the file, but is covered.", place, 0.8 if figures else 0.65)


def _under_something(sheet: Sheet) -> list[Glyph]:
    """A quick sieve: the glyphs whose middle lies within the bounds of something drawn later."""
    if not sheet.words or not sheet.covers:
        return []
    frame = sheet.drawing.frame(72)
    topmost = np.full(frame.shape, -1, np.int32)
    for cover in sheet.covers:
        topmost[frame.window(cover.rect)] = cover.order
    for field in set(sheet.drawing.annotations).difference(sheet.markup):  # a field may hide its own prompt
        topmost[frame.window(field.rect)] = -1

    def covered(glyph: Glyph) -> bool:
        x, y = (glyph.rect.x0 + glyph.rect.x1) / 2, (glyph.rect.y0 + glyph.rect.y1) / 2
        left, top, _, _ = frame.box(Rect(x, y, x, y))
        return bool(topmost[top, left] > glyph.item.order)

    return [glyph for word in sheet.words for glyph in word.glyphs if covered(glyph)]


def _hidden(sheet: Sheet, glyphs: list[Glyph]) -> dict[Glyph, bool]:
    """Those that have ink and would not show even in a glaring colour, each with whether its shape shows all the same.

    Asking the renderer settles transparency, blending, outlines and clipping at once.
    """
    if not glyphs:
        return {}
    depth: dict[Item, int] = defaultdict(int)  # text that lies on other text is tried apart from it
    for earlier, later in sorted(sheet.collisions, key=lambda pair: pair[1].item.order):
        depth[later.item] = min(max(depth[later.item], depth[earlier.item] + 1), _DEEPEST)
    hidden = {}
    for level in {depth[glyph.item] for glyph in glyphs}:
        tried = [glyph for glyph in glyphs if depth[glyph.item] == level]
        items = {glyph.item for glyph in tried}
        paint = sheet.drawing.opacity(sheet.frame, items)
        with _in_magenta(items):
            seen = differing(sheet.drawing.render(sheet.frame), sheet.drawing.render(sheet.frame, items), by=24)
        for glyph in tried:
            window = sheet.frame.window(glyph.rect)
            ink = paint[window] > 96
            if ink.mean() > 0.1 and seen[window][ink].mean() < 0.2:
                hidden[glyph] = _same_shape(paint[window], sheet.shown[window].mean(2))
    return hidden


def _same_shape(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.ptp(one) and np.ptp(other) and abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) > 0.95)


@contextmanager
def _in_magenta(items: set[Item]) -> Iterator[None]:
    colours = {item: outputs(pdfium_c.FPDFPageObj_GetFillColor, ctypes.c_uint, 4, item.handle) for item in items}
    for item in items:
        pdfium_c.FPDFPageObj_SetFillColor(item.handle, 255, 0, 255, 255)
    yield
    for item, colour in colours.items():
        pdfium_c.FPDFPageObj_SetFillColor(item.handle, *colour)
