"""Editing characters, words and lines on a page."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ...images.page import Box, cut
from ...images.resizing import rescale, resized
from ..forger import Donor, Edit, Forger, pick
from ..history import History
from ..painting import add_grain, blend, resynthesise, smooth_field, to_bytes
from .capture import LOOKS, cut_out
from .lettering import colours, type_over
from .marks import add_mark
from .selections import selection
from .source import Source, anywhere, near_print
from .words import characters_in, line_through

_CONTEXT = 16  # what the autoencoder sees around a word
_MIXED = "mixed"
_USUAL = ("retype",) * 5 + ("copy-move",) * 5 + ("splice",) * 2 + ("cover", "cover", "inpaint", "insert")
"""Added to the list of all edits when they are mixed, as people make these most."""


def _padded(box: np.ndarray, margin: int, shape: tuple[int, ...]) -> Box:
    left, top, right, bottom = map(int, box)
    return (max(left - margin, 0), max(top - margin, 0), min(right + margin, shape[1]), min(bottom + margin, shape[0]))


class _Editor:
    """Each method gives the new content of a box that has `margin` pixels of paper around its print."""

    def __init__(self, page: Source, donor: Donor, rng: np.random.Generator, fonts: Sequence[Path]) -> None:
        self.page, self.donor, self.rng, self.fonts = page, donor, rng, fonts

    @cached_property
    def other(self) -> Source:
        return Source(History.draw(self.rng).received(near_print(self.donor(), 320, self.rng)))

    def _patch(self, box: Box) -> np.ndarray:
        return np.ascontiguousarray(cut(self.page.pixels, box))

    def cover(self, box: Box, margin: int) -> np.ndarray:
        if self.rng.random() < 0.5 and (blank := self.page.blank_near(box, self.rng)):
            return self._patch(blank)
        _, paper, grain = colours(patch := self._patch(box))
        return add_grain(np.full(patch.shape, paper, np.uint8), grain * self.rng.choice([0, 1]), self.rng)

    def inpaint(self, box: Box, margin: int) -> np.ndarray:
        strokes = cv2.dilate(cut(self.page.ink, box), np.ones((5, 5), np.uint8))
        strokes[[0, -1]] = strokes[:, [0, -1]] = 0
        return cv2.inpaint(self._patch(box), strokes, 2, pick(self.rng, (cv2.INPAINT_TELEA, cv2.INPAINT_NS)))

    def retype(self, box: Box, margin: int) -> np.ndarray:
        erase = self.inpaint if self.rng.random() < 0.2 else self.cover
        return type_over(erase(box, margin), self._patch(box), margin, self.rng, self.fonts)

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

    def flip(self, box: Box, margin: int) -> np.ndarray:
        return cv2.flip(self._patch(box), pick(self.rng, (1, 1, 0, -1)))

    def mosaic(self, box: Box, margin: int) -> np.ndarray:
        patch = self._patch(box)
        cells = rescale(patch, 1 / max(len(patch) * self.rng.uniform(0.12, 0.4), 3))
        return cv2.resize(cells, patch.shape[1::-1], interpolation=cv2.INTER_NEAREST)

    def blur(self, box: Box, margin: int) -> np.ndarray:
        return cv2.GaussianBlur(self._patch(box), (0, 0), max((box[3] - box[1]) * self.rng.uniform(0.03, 0.16), 1))

    def smudge(self, box: Box, margin: int) -> np.ndarray:
        """Dragged along, as a finger drags wet ink."""
        patch = self._patch(box)
        rows, columns = np.mgrid[: patch.shape[0], : patch.shape[1]].astype(np.float32)
        drift = [len(patch) * (smooth_field(patch.shape, 5, self.rng) - 0.5) for _ in range(2)]
        dragged = cv2.remap(patch, columns + drift[0], rows + drift[1] / 3, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        return cv2.blur(dragged, (max(int(len(patch) * self.rng.uniform(0.1, 0.5)), 3), 2))

    def block(self, box: Box, margin: int) -> np.ndarray:
        """Whatever lies in a box of this size elsewhere: several lines, a stamp or a signature."""
        source = pick(self.rng, (self.page, self.other)).pixels
        height, width = self._patch(box).shape[:2]
        scale = 1 if self.rng.random() < 0.6 else self.rng.uniform(0.7, 1.3)
        size = np.minimum(np.multiply((height, width), scale).astype(int) + (scale != 1), source.shape[:2])
        top, left = self.rng.integers(np.subtract(source.shape[:2], size) + 1)
        piece = resized(source[top : top + size[0], left : left + size[1]], (height, width), cv2.INTER_CUBIC)
        return self._pasted(box, piece, 0.8)

    def regeneration(self, box: Box, margin: int) -> np.ndarray:
        from ..autoencoder import regenerate

        left, top, _, _ = wider = _padded(np.array(box), _CONTEXT, self.page.pixels.shape)
        return cut(regenerate(self._patch(wider)), (box[0] - left, box[1] - top, box[2] - left, box[3] - top))

    def target(self, word: np.ndarray) -> tuple[Box, int]:
        """A few of the word's characters, the word, or a stretch of its line; and the margin around them."""
        margin, chance = (
            2 + int((word[3] - word[1]) * self.rng.uniform(0.03, pick(self.rng, (0.2, 0.25, 0.5)))),
            self.rng.random(),
        )
        if chance < 0.3:
            word = characters_in(word, self.page.ink, self.rng)
        elif chance > 0.8:
            word = line_through(word, self.page.words, self.rng)
        return _padded(word, margin, self.page.pixels.shape), margin

    def change(self, word: np.ndarray, kind: str) -> tuple[Box, np.ndarray, np.ndarray]:
        """A box, its new content, and the pixels of it that were selected."""
        box, margin = self.target(word)
        if kind == "block":
            reach = ((word[3] - word[1]) * self.rng.uniform(0.4, [4, 2])).astype(int)
            box, margin = _padded(word + np.concatenate([-reach, reach]), 0, self.page.pixels.shape), int(reach.min())
        box, content = self._content(box, margin, kind)
        selected = selection(content.shape, margin, self.rng)
        feather = self.rng.uniform(1, min(margin, 6) + 1) if self.rng.random() < 0.25 else 0
        if feather or not selected.all():
            selected[[0, -1]] = selected[:, [0, -1]] = False
            content = blend(self._patch(box), content, selected, feather)
        return box, content, selected

    def _content(self, box: Box, margin: int, kind: str) -> tuple[Box, np.ndarray]:
        if kind == "insert":
            blank = self.page.blank_near(box, self.rng)
            if blank is None:
                return box, self._patch(box)
            if self.rng.random() < 0.4:
                return blank, self._pasted(blank, self._patch(box), 0.5)
            return blank, type_over(self._patch(blank), self._patch(box), margin, self.rng, self.fonts)
        method: Callable[[Box, int], np.ndarray] = getattr(self, kind.replace("-", "_"))
        return box, method(box, margin)


class DocumentForger(Forger):
    edits = (
        "retype",
        "copy-move",
        "splice",
        "cover",
        "inpaint",
        "insert",
        "resynthesis",
        "block",
        "flip",
        "mosaic",
        "blur",
        "smudge",
    )
    slow_edits = ("regeneration", "generation")
    needs = "printed words"
    passed_on = 0.45
    asset_suffixes = frozenset({".ttf", ".otf", ".ttc"})

    def quick_edit(self, rng: np.random.Generator) -> str:
        return _MIXED

    def excerpt(self, pixels: np.ndarray, side: int, rng: np.random.Generator, vary: bool) -> np.ndarray:
        # Margins too, or their dust and shadows pass for edits.
        place = anywhere if rng.random() < 0.15 else near_print
        if not vary:
            return place(pixels, side, rng)
        scale = 1 if rng.random() < 0.2 else np.exp(rng.uniform(np.log(0.45), np.log(1.7)))
        part = place(pixels, round(side / scale), rng)
        if rng.random() < 0.3:
            part = add_mark(part, rng)
        part = pick(rng, LOOKS)(part, scale, rng)
        return cut_out(part, rng) if rng.random() < 0.25 else part

    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        if kind == "generation":
            from ..autoencoder import regenerate

            return regenerate(pixels), np.ones(pixels.shape[:2], bool)
        if np.median(pixels[::16, ::16]) < min(pixels[::16, ::16].mean(), 110):  # light print on a dark ground
            inverse = self._edit_print(~pixels, kind, rng, donor)
            return None if inverse is None else (~inverse[0], inverse[1])
        return self._edit_print(pixels, kind, rng, donor)

    def _edit_print(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        page = Source(pixels)
        if len(page.words) < 3:
            return None
        editor, edited, mask = _Editor(page, donor, rng, self.assets), pixels.copy(), np.zeros(pixels.shape[:2], bool)
        count = rng.integers(1, 11) if kind == _MIXED else rng.integers(1, 3) if kind == "block" else rng.integers(3, 9)
        for word in rng.permutation(page.words)[: min(int(count), len(page.words) // 2)]:
            box, content, selected = editor.change(word, pick(rng, self.edits + _USUAL) if kind == _MIXED else kind)
            if not np.array_equal(content, cut(pixels, box)):
                np.copyto(cut(edited, box), content, where=selected[..., None])
                cut(mask, box)[selected] = True
        return (edited, mask) if mask.any() else None
