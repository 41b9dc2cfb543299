"""The words that a PDF page draws, also those that lie under something else."""

import ctypes
import functools
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pypdfium2.raw as pdfium_c
from scipy.spatial import KDTree

from ...datamodules.images.pdf.drawing import TEXT, Drawing, Item, left_out, outputs
from ...datamodules.images.pdf.geometry import Rect, affine, around

_AMOUNT = re.compile(r"\D{0,4}\d[\d.,'\u2019]*[.,]\d\d\D{0,4}|[(-]?[$€£¥₹]\d[\d.,]*\)?|\d[\d.,]*[€£¥₹円元]")
_LONGEST_QUOTE = 80
_MOST_LAYERS = 4
_TURNS = [affine(cos, -sin, sin, cos, 0, 0) for cos, sin in ((1, 0), (0, 1), (-1, 0), (0, -1))]


@dataclass(frozen=True, eq=False)
class Glyph:
    letter: str
    item: Item
    rect: Rect
    """Around its ink, in the page's space."""
    turn: int
    """Quarter turns of its line. The fields below are measured along and across that line."""
    start: float
    end: float
    baseline: float
    size: float


@dataclass(frozen=True, eq=False)
class Word:
    glyphs: tuple[Glyph, ...]

    @functools.cached_property
    def text(self) -> str:
        return "".join(glyph.letter for glyph in self.glyphs)

    @functools.cached_property
    def rect(self) -> Rect:
        return around(glyph.rect for glyph in self.glyphs)

    @property
    def order(self) -> int:
        return max(glyph.item.order for glyph in self.glyphs)

    @property
    def size(self) -> float:
        return self.glyphs[0].size

    @property
    def is_amount(self) -> bool:
        return bool(_AMOUNT.fullmatch(self.text))

    @property
    def is_number(self) -> bool:
        """An amount, a date, an account number or the like."""
        return sum(map(str.isdigit, self.text)) > sum(map(str.isalpha, self.text)) or self.is_amount


def address(pointer: object) -> int | None:
    return ctypes.cast(pointer, ctypes.c_void_p).value  # type: ignore[arg-type]


def _layers(drawing: Drawing, items: Iterable[Item]) -> Iterable[list[Item]]:
    """Texts that lie on each other are read apart, because PDFium drops a letter that repeats one in its place."""
    frame, layers = drawing.frame(36), defaultdict(list)
    depths = np.zeros(frame.shape, np.uint8)
    for item in sorted((item for item in items if item.kind == TEXT), key=lambda item: item.order):
        under = depths[frame.window(item.rect.grown(-0.4 * min(item.rect.width, item.rect.height)))]
        depth = min(int(under.max()), _MOST_LAYERS - 1)
        under[:] = depth + 1
        layers[depth].append(item)
    return layers.values()


def _pieces(drawing: Drawing, items: list[Item]) -> Iterator[list[Glyph]]:
    """Runs of letters from one item. Slanting text, such as a watermark, and rules made of underscores are left out."""
    upright: dict[int | None, tuple[Item, int, float]] = {}
    for item in items:
        turns = math.atan2(*item.matrix[1::-1, 0]) / (math.pi / 2)
        if abs(turns - round(turns)) < 0.05 and (size := item.font_size):
            upright[address(item.handle.raw)] = item, round(turns) % 4, size
    piece: list[Glyph] = []
    others = {*drawing.items, *drawing.unseen}.difference(items)
    with left_out(others), closing(drawing.page.get_textpage()) as text:
        for index in range(text.count_chars()):
            letter = chr(min(pdfium_c.FPDFText_GetUnicode(text, index), 0x10FFFF))
            found = upright.get(address(pdfium_c.FPDFText_GetTextObject(text, index)))
            if letter.isspace() or letter == "_" or not found:
                yield piece
                piece = []
                continue
            item, turn, size = found
            x, y = outputs(pdfium_c.FPDFText_GetCharOrigin, ctypes.c_double, 2, text, index)
            advance = Rect(*text.get_charbox(index, loose=True))
            start, _, end, _ = advance.moved(_TURNS[turn]) if turn else advance
            letter = letter if letter.isprintable() else "\ufffd"
            glyph = Glyph(letter, item, Rect(*text.get_charbox(index)), turn, start, end, (y, -x, -y, x)[turn], size)
            if piece and not (piece[-1].item is item and _follows(piece[-1], glyph)):
                yield piece
                piece = []
            if (glyph.rect & drawing.rect).area:
                piece.append(glyph)
    yield piece


def _follows(last: Glyph, glyph: Glyph) -> bool:
    """Letters that share a ligature share its place."""
    abuts = -0.25 < (glyph.start - last.end) / last.size < 0.15
    return abuts or (glyph.item is last.item and glyph.rect == last.rect)


def _lines[T](parts: Iterable[tuple[Glyph, T]]) -> Iterator[list[T]]:
    """Parts, each with its first glyph, sorted into lines from the top and within each from the left."""
    lines: list[list[tuple[Glyph, T]]] = []
    for first, part in sorted(parts, key=lambda pair: (pair[0].turn, -pair[0].baseline)):
        head = lines[-1][0][0] if lines else None
        if not head or head.turn != first.turn or head.baseline - first.baseline > 0.2 * first.size:
            lines.append([])
        lines[-1].append((first, part))
    return ([part for _, part in sorted(line, key=lambda pair: pair[0].start)] for line in lines)


def read_words(drawing: Drawing, items: Iterable[Item]) -> list[Word]:
    """In reading order. Pieces are joined by where they lie, since an edit is drawn long after its neighbours."""
    pieces = [(piece[0], piece) for layer in _layers(drawing, items) for piece in _pieces(drawing, layer) if piece]
    words: list[list[Glyph]] = []
    for line in _lines(pieces):
        begun = len(words)
        for piece in line:
            before = [word for word in words[max(begun, len(words) - 4) :] if _follows(word[-1], piece[0])]
            if before:
                min(before, key=lambda word: abs(word[-1].item.order - piece[0].item.order)).extend(piece)
            else:
                words.append(piece)
    return [Word(tuple(word)) for word in words]


def phrases(words: Iterable[Word]) -> list[list[Word]]:
    """Words that stand next to each other on a line."""
    found: list[list[Word]] = []
    for line in _lines((word.glyphs[0], word) for word in words):
        for index, word in enumerate(line):
            if not index or word.glyphs[0].start - line[index - 1].glyphs[-1].end > 1.5 * word.size:
                found.append([])
            found[-1].append(word)
    return found


def collisions(words: list[Word]) -> list[tuple[Glyph, Glyph]]:
    """Pairs of glyphs in one place, the earlier first."""
    glyphs = [glyph for word in words for glyph in word.glyphs]
    if len(glyphs) < 2:
        return []
    rects = np.array([glyph.rect for glyph in glyphs])
    centres, pairs = (rects[:, :2] + rects[:, 2:]) / 2, []
    for nearest in KDTree(centres).query(centres, min(len(glyphs), 4))[1].T:
        sides = np.minimum(rects[:, 2:], rects[nearest, 2:]) - np.maximum(rects[:, :2], rects[nearest, :2])
        areas = (rects[:, 2:] - rects[:, :2]).prod(1)
        touching = np.flatnonzero(sides.clip(min=0).prod(1) > 0.3 * np.minimum(areas, areas[nearest]))
        pairs += [(glyphs[index], glyphs[nearest[index]]) for index in touching]
    return [(first, second) for first, second in pairs if first.item.order < second.item.order]


def in_place_of(place: Rect, others: Iterable[Word]) -> list[Word]:
    return [word for word in others if max(word.rect.share_in(place), place.share_in(word.rect)) > 0.15]


def text_of(words: list[Word]) -> str:
    """A word that is printed twice to look bold counts once."""
    repeats = {b for a, b in itertools.pairwise(words) if a.text == b.text and a.rect.share_in(b.rect) > 0.5}
    return " ".join(word.text for word in words if word not in repeats)


def quoted(text: str) -> str:
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return f"“{text}”" if len(text) <= _LONGEST_QUOTE else f"“{text[:_LONGEST_QUOTE]}…”"
