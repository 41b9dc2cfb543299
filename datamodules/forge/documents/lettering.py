"""Typing new characters to match those on a page."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ...images.page import cut
from ..painting import smooth_field, to_bytes
from . import text

_FONTS_TRIED = 2


def colours(patch: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The ink's colour, the paper's colour and the paper's grain."""
    flat = patch.reshape(-1, 3)
    flat = flat[:: len(flat) // 1500 + 1]
    ranked = flat[np.argsort(flat[:, 1], kind="stable")].astype(np.float32)
    paper = ranked[len(ranked) // 2 :]
    return ranked[: len(ranked) // 14 + 1].mean(0), paper[len(paper) // 2], float(paper[:, 1].std())


def _glyphs(hand: text.Hand, height: int, width: int, hinted: bool, rng: np.random.Generator) -> np.ndarray:
    """(height, width) coverage. Hinted letters are drawn at their final size, as a simple editor draws them."""
    words = hand.entry(max(1, round(width / height / rng.uniform(0.6, 0.85))))
    size = (1.35 if words.isascii() else 1.05) if hinted else rng.uniform(1.5, 2.6)
    face = text.font(hand.face, max(int(height * size), 6))
    left, top, right, bottom = map(int, face.getbbox(words))
    drawn = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
    ImageDraw.Draw(drawn).text((-left, -top), words, 255, face)
    if hinted and 0.8 * width < drawn.width <= width + 2 and drawn.height <= height + 2:
        return cut(np.asarray(drawn), (0, 0, width, height)) / np.float32(255)
    return cv2.resize(np.asarray(drawn), (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)


def type_over(
    paper: np.ndarray, model: np.ndarray, margin: int, rng: np.random.Generator, fonts: Sequence[Path]
) -> np.ndarray:
    """Type on `paper` in the size, weight, ink and blur of the characters in `model`, carefully or not."""
    height, width = max(paper.shape[0] - 2 * margin, 4), max(paper.shape[1] - 2 * margin, 3)
    ink, blank, _ = colours(model)
    weight = ((blank[1] - model[..., 1]) / max(blank[1] - ink[1], 1)).clip(0, 1).sum() / (height * width)
    careful = rng.random() < 0.6
    tried = [
        _glyphs(text.Hand(rng, fonts), height, width, not careful, rng) for _ in range(_FONTS_TRIED if careful else 1)
    ]
    glyphs = min(tried, key=lambda found: abs(found.mean() - weight))
    alpha = cut(glyphs, (-margin, -margin, paper.shape[1] - margin, paper.shape[0] - margin))
    if careful:
        alpha = cv2.GaussianBlur(alpha, (0, 0), rng.uniform(0.3, 0.55 + height / 50))
        alpha = (alpha * np.clip(weight / (glyphs.mean() + 1e-3), 0.85, 1.5)).clip(0, 1)
        alpha *= 1 - rng.choice([0, 0.4]) * smooth_field(alpha.shape, max(width // 4, 2), rng).clip(0, 1)
    else:
        ink = ink * rng.uniform(0, 1.1)
    return to_bytes(paper + alpha[..., None] * (ink - paper))
