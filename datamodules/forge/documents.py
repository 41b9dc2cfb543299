"""Editing words on a page. Each edit replaces one rectangle, which is its mask."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..page import Box, cut
from . import text
from .forger import Donor, Edit, Forger, add_grain, pick
from .words import find_words, ink

_EXCERPT = 512


def _padded(word: np.ndarray, margin: int, shape: tuple[int, ...]) -> Box:
    left, top, right, bottom = map(int, word)
    return (max(left - margin, 0), max(top - margin, 0), min(right + margin, shape[1]), min(bottom + margin, shape[0]))


def _colours(patch: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The ink's colour, the paper's colour and the paper's grain."""
    flat = patch.reshape(-1, 3)
    ranked = flat[np.argsort(flat[:, 1], kind="stable")].astype(np.float32)
    paper = ranked[len(ranked) // 2 :]
    return ranked[: len(ranked) // 12 + 1].mean(0), np.median(paper, 0), float(paper[:, 1].std())


def _cover(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    _, paper, grain = _colours(patch)
    return add_grain(np.broadcast_to(paper, patch.shape), grain * rng.choice([0, 1]), rng)


def _inpaint(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    strokes = cv2.dilate(ink(patch), np.ones((5, 5), np.uint8))
    strokes[[0, -1]] = strokes[:, [0, -1]] = 0
    return cv2.inpaint(patch, strokes, 2, int(rng.choice([cv2.INPAINT_TELEA, cv2.INPAINT_NS])))


def _retype(patch: np.ndarray, margin: int, rng: np.random.Generator) -> np.ndarray:
    height, width = max(patch.shape[0] - 2 * margin, 4), max(patch.shape[1] - 2 * margin, 3)
    words = text.any_word(rng, max(1, round(width / height / rng.uniform(0.55, 0.8))))
    face = text.font(pick(rng, text.FONTS), int(height * rng.uniform(1.3, 3)))
    left, top, right, bottom = map(int, face.getbbox(words))
    drawn = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(drawn).text((-left, -top), words, 255, face)
    fitted = cv2.resize(np.asarray(drawn), (width, height), interpolation=cv2.INTER_AREA)
    alpha = cut(fitted, (-margin, -margin, patch.shape[1] - margin, patch.shape[0] - margin)) / np.float32(255)
    alpha = cv2.GaussianBlur(alpha, (5, 5), rng.uniform(0.2, 0.9))[..., None]
    paper = _cover(patch, rng)
    return np.rint(paper + alpha * (_colours(patch)[0] - paper)).astype(np.uint8)


def _transplant(
    patch: np.ndarray, margin: int, source: np.ndarray, words: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One of the source's words of about this size: as it is if it fits, or else scaled to fit."""
    size = np.array(patch.shape[1::-1])
    sizes = words[:, 2:] - words[:, :2] + 2 * margin
    choice = rng.choice(np.argsort(np.abs(np.log(sizes / size)).sum(1), kind="stable")[:4])
    if (np.abs(sizes[choice] - size) <= margin).all():
        left, top = map(int, (words[choice, :2] + words[choice, 2:] - size) // 2)
        return cut(source, (left, top, left + size[0], top + size[1]), 255)
    word = cut(source, _padded(words[choice], margin, source.shape))
    return cv2.resize(word, tuple(size), interpolation=int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])))


class DocumentForger(Forger):
    kinds = ("retype", "copy-move", "splice", "cover", "inpaint")
    needs = "printed words"

    def excerpt(self, pixels: np.ndarray, rng: np.random.Generator) -> Box:
        coarse = pixels[::8, ::8, 1].astype(np.int16)
        rows, columns = np.nonzero(np.abs(np.diff(coarse)) > 40)
        at = rng.integers(len(rows)) if len(rows) else None
        centre = (0, 0) if at is None else (8 * rows[at], 8 * columns[at])
        # On the JPEG grid, so that the source's own compression stays aligned.
        top, left = (
            int(np.clip(middle - _EXCERPT // 2, 0, max(side - _EXCERPT, 0))) // 16 * 16
            for middle, side in zip(centre, pixels.shape, strict=False)
        )
        return left, top, min(left + _EXCERPT, pixels.shape[1]), min(top + _EXCERPT, pixels.shape[0])

    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        words = find_words(pixels)
        if len(words) < 3:
            return None
        words = rng.permutation(words)
        count = min(int(rng.integers(3, 9)), len(words) // 2)
        source, offered = pixels, words[count:]
        if kind == "splice":
            source = donor()
            source = cut(source, self.excerpt(source, rng))
            if not len(offered := find_words(source)):
                return None
        edited, mask = pixels.copy(), np.zeros(pixels.shape[:2], bool)
        for word in words[:count]:
            margin = 2 + int((word[3] - word[1]) * rng.uniform(0.03, 0.15))
            box = _padded(word, margin, pixels.shape)
            patch = np.ascontiguousarray(cut(pixels, box))
            if kind == "retype":
                content = _retype(patch, margin, rng)
            elif kind == "cover":
                content = _cover(patch, rng)
            elif kind == "inpaint":
                content = _inpaint(patch, rng)
            else:
                content = _transplant(patch, margin, source, offered, rng)
            if not np.array_equal(content, patch):
                cut(edited, box)[:], cut(mask, box)[:] = content, True
        return (edited, mask) if mask.any() else None
