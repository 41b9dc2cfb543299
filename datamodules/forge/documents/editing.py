"""Editing characters, words and lines on a page. Each edit replaces one rectangle, which is its mask."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from ...images.page import Box, cut
from ..forger import Donor, Edit, Forger, around, pick
from ..history import History
from ..painting import add_grain, blend, resynthesise, to_bytes
from .capture import LOOKS
from .lettering import colours, type_over
from .marks import add_mark
from .words import characters_in, find_words, ink, line_through

_CONTEXT = 16  # what the autoencoder sees around a word
_MIXED = "mixed"


def _padded(box: np.ndarray, margin: int, shape: tuple[int, ...]) -> Box:
    left, top, right, bottom = map(int, box)
    return (max(left - margin, 0), max(top - margin, 0), min(right + margin, shape[1]), min(bottom + margin, shape[0]))


def _anywhere(pixels: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    return around(pixels, rng.integers(pixels.shape[:2]).tolist(), side)


def _near_print(pixels: np.ndarray, side: int, rng: np.random.Generator) -> np.ndarray:
    rows, columns = np.nonzero(np.abs(np.diff(pixels[::8, ::8, 1].astype(np.int16))) > 40)
    at = rng.integers(len(rows)) if len(rows) else None
    return around(pixels, (0, 0) if at is None else (8 * int(rows[at]), 8 * int(columns[at])), side)


class _Source:
    """A page, with where its print and its blank paper are."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, self.ink = pixels, ink(pixels)
        self.words = find_words(self.ink)

    @cached_property
    def _ink_sums(self) -> np.ndarray:
        return cv2.integral(self.ink)

    def blank_near(self, box: Box, rng: np.random.Generator) -> Box | None:
        """A box of the same size that holds no print."""
        width, height = box[2] - box[0], box[3] - box[1]
        room = np.subtract(self.pixels.shape[1::-1], (width, height))
        left, top = (rng.normal(box[:2], (width + 3 * height, 3 * height), (64, 2)).astype(int).clip(0, room)).T
        sums, right, bottom = self._ink_sums, left + width, top + height
        inked = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        if not len(free := np.flatnonzero(inked <= width * height // 200)):
            return None
        return int(left[free[0]]), int(top[free[0]]), int(right[free[0]]), int(bottom[free[0]])

    def print_like(self, box: Box, margin: int, rng: np.random.Generator, own: bool) -> np.ndarray:
        """Print of about this height, cut to the box's size: as it is if it fits, or else scaled to fit."""
        width, height = box[2] - box[0], box[3] - box[1]
        words = self.words
        if own and (elsewhere := (np.abs(words[:, :2] - box[:2]) > (width, height)).any(1)).any():
            words = words[elsewhere]
        sizes = words[:, 2:] - words[:, :2] + 2 * margin
        misfit = np.abs(np.log(sizes / (width, height))) @ (0.15, 1)
        word = words[rng.choice(np.argsort(misfit, kind="stable")[:4])]
        scale = (word[3] - word[1] + 2 * margin) / height
        scale = 1 if abs(scale - 1) < 0.2 and rng.random() < 0.8 else scale
        wide, high = max(round(width * scale), 1), max(round(height * scale), 1)
        left = min(max(word[0] - margin, 0), max(self.pixels.shape[1] - wide, 0))
        top = min(max((word[1] + word[3] - high) // 2, 0), max(self.pixels.shape[0] - high, 0))
        piece = np.ascontiguousarray(self.pixels[top : top + high, left : left + wide])
        return cv2.resize(piece, (width, height), interpolation=pick(rng, (cv2.INTER_LINEAR, cv2.INTER_CUBIC)))


class _Editor:
    """Each method gives the new content of a box that has `margin` pixels of paper around its print."""

    def __init__(self, page: _Source, donor: Donor, rng: np.random.Generator) -> None:
        self.page, self.donor, self.rng = page, donor, rng

    @cached_property
    def other(self) -> _Source:
        return _Source(History.draw(self.rng).received(_near_print(self.donor(), 384, self.rng)))

    def _patch(self, box: Box) -> np.ndarray:
        return np.ascontiguousarray(cut(self.page.pixels, box))

    def cover(self, box: Box, margin: int) -> np.ndarray:
        if self.rng.random() < 0.5 and (blank := self.page.blank_near(box, self.rng)):
            return self._patch(blank)
        _, paper, grain = colours(patch := self._patch(box))
        return add_grain(np.broadcast_to(paper, patch.shape), grain * self.rng.choice([0, 1]), self.rng)

    def inpaint(self, box: Box, margin: int) -> np.ndarray:
        strokes = cv2.dilate(cut(self.page.ink, box), np.ones((5, 5), np.uint8))
        strokes[[0, -1]] = strokes[:, [0, -1]] = 0
        return cv2.inpaint(self._patch(box), strokes, 2, pick(self.rng, (cv2.INPAINT_TELEA, cv2.INPAINT_NS)))

    def retype(self, box: Box, margin: int) -> np.ndarray:
        erase = self.inpaint if self.rng.random() < 0.2 else self.cover
        return type_over(erase(box, margin), self._patch(box), margin, self.rng)

    def _pasted(self, box: Box, content: np.ndarray, care: float) -> np.ndarray:
        """Hard, or with the paper's colour matched so that no seam shows."""
        if self.rng.random() > care:
            return content
        return to_bytes(content * (colours(self._patch(box))[1] + 1) / (colours(content)[1] + 1))

    def copy_move(self, box: Box, margin: int) -> np.ndarray:
        return self._pasted(box, self.page.print_like(box, margin, self.rng, own=True), 0.3)

    def splice(self, box: Box, margin: int) -> np.ndarray:
        if not len(self.other.words):
            return self._patch(box)
        return self._pasted(box, self.other.print_like(box, margin, self.rng, own=False), 0.8)

    def resynthesis(self, box: Box, margin: int) -> np.ndarray:
        return resynthesise(self.copy_move(box, margin), self.rng.uniform(1, 1 + (box[3] - box[1]) / 40), self.rng)

    def regeneration(self, box: Box, margin: int) -> np.ndarray:
        from ..autoencoder import regenerate

        left, top, _, _ = wider = _padded(np.array(box), _CONTEXT, self.page.pixels.shape)
        return cut(regenerate(self._patch(wider)), (box[0] - left, box[1] - top, box[2] - left, box[3] - top))

    def target(self, word: np.ndarray) -> tuple[Box, int]:
        """A few of the word's characters, the word, or a stretch of its line; and the margin around them."""
        margin, chance = 2 + int((word[3] - word[1]) * self.rng.uniform(0.03, 0.25)), self.rng.random()
        if chance < 0.25:
            word = characters_in(word, self.page.ink, self.rng)
        elif chance > 0.8:
            word = line_through(word, self.page.words, self.rng)
        return _padded(word, margin, self.page.pixels.shape), margin

    def change(self, word: np.ndarray, kind: str) -> tuple[Box, np.ndarray]:
        box, margin = self.target(word)
        if kind == "insert":
            blank = self.page.blank_near(box, self.rng)
            if blank is None:
                return box, self._patch(box)
            if self.rng.random() < 0.4:
                return blank, self._pasted(blank, self._patch(box), 0.5)
            return blank, type_over(self._patch(blank), self._patch(box), margin, self.rng)
        method: Callable[[Box, int], np.ndarray] = getattr(self, kind.replace("-", "_"))
        content = method(box, margin)
        if self.rng.random() < 0.25:
            inside = np.pad(np.ones((content.shape[0] - 2, content.shape[1] - 2), bool), 1)
            content = blend(self._patch(box), content, inside, self.rng.uniform(1, margin))
        return box, content


class DocumentForger(Forger):
    edits = ("retype", "copy-move", "splice", "cover", "inpaint", "insert", "resynthesis")
    slow_edits = ("regeneration", "generation")
    needs = "printed words"

    def quick_edit(self, rng: np.random.Generator) -> str:
        return _MIXED

    def excerpt(self, pixels: np.ndarray, side: int, rng: np.random.Generator, vary: bool) -> np.ndarray:
        # Margins too, or their dust and shadows pass for edits.
        place = _anywhere if rng.random() < 0.2 else _near_print
        if not vary:
            return place(pixels, side, rng)
        scale = 1 if rng.random() < 0.2 else np.exp(rng.uniform(np.log(0.38), np.log(1.3)))
        part = place(pixels, round(side / scale), rng)
        if rng.random() < 0.3:
            part = add_mark(part, rng)
        return pick(rng, LOOKS)(part, scale, rng)

    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        if kind == "generation":
            from ..autoencoder import regenerate

            return regenerate(pixels), np.ones(pixels.shape[:2], bool)
        page = _Source(pixels)
        if len(page.words) < 3:
            return None
        editor, edited, mask = _Editor(page, donor, rng), pixels.copy(), np.zeros(pixels.shape[:2], bool)
        for word in rng.permutation(page.words)[: min(int(rng.integers(3, 9)), len(page.words) // 2)]:
            box, content = editor.change(
                word, pick(rng, (*self.edits, "retype", "copy-move")) if kind == _MIXED else kind
            )
            if not np.array_equal(content, cut(pixels, box)):
                cut(edited, box)[:], cut(mask, box)[:] = content, True
        return (edited, mask) if mask.any() else None
