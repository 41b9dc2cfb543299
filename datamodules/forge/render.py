"""Made-up receipts and forms that look scanned, so that no data set is needed."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from . import text
from .forger import add_grain, pick

_OVERSAMPLING = 2


class _Sheet:
    def __init__(self, width: int, height: int, rng: np.random.Generator) -> None:
        self.image = Image.new("L", (width * _OVERSAMPLING, height * _OVERSAMPLING))
        self.pen = ImageDraw.Draw(self.image)
        self.face, self.size = pick(rng, text.FONTS), int(rng.integers(17, 25)) * _OVERSAMPLING
        self.y = 2.0 * self.size

    def write(self, x: float, words: str, anchor: str = "la", scale: float = 1) -> None:
        """`x` is a share of the width."""
        face = text.font(self.face, int(self.size * scale))
        self.pen.text((x * self.image.width, self.y), words, 255, face, anchor)

    def rule(self, left: float, right: float, below: float) -> None:
        y = self.y + below * self.size
        self.pen.line((left * self.image.width, y, right * self.image.width, y), 255, _OVERSAMPLING)

    def advance(self, lines: float) -> None:
        self.y += lines * self.size

    def has_room(self, lines: float) -> bool:
        return self.y + lines * self.size < self.image.height


def _phrase(rng: np.random.Generator, words: int) -> str:
    return " ".join(text.word(rng, int(rng.integers(3, 8))) for _ in range(words))


def _date(rng: np.random.Generator) -> str:
    return f"{rng.integers(1, 29):02d}/{rng.integers(1, 13):02d}/20{rng.integers(10, 27)}"


def _receipt(rng: np.random.Generator) -> Image.Image:
    sheet = _Sheet(int(rng.integers(420, 520)), int(rng.integers(560, 760)), rng)
    for line, scale in ((_phrase(rng, 2).upper(), 1.3), (_phrase(rng, 3).title(), 1), (_date(rng), 1)):
        sheet.write(0.5, line, "ma", scale)
        sheet.advance(1.5 * scale)
    sheet.rule(0.06, 0.94, 0.2)
    sheet.advance(1)
    total, spacing = 0.0, rng.uniform(1.35, 1.7)
    while sheet.has_room(6):
        price = rng.integers(50, 9000) / 100
        total += price
        sheet.write(0.06, f"{rng.integers(1, 10)} {_phrase(rng, int(rng.integers(1, 3))).upper()}")
        sheet.write(0.94, f"{price:.2f}", "ra")
        sheet.advance(spacing)
    sheet.rule(0.06, 0.94, 0.2)
    sheet.advance(1)
    sheet.write(0.06, "TOTAL", scale=1.2)
    sheet.write(0.94, f"{total:.2f}", "ra", 1.2)
    return sheet.image


def _form(rng: np.random.Generator) -> Image.Image:
    sheet = _Sheet(int(rng.integers(560, 660)), int(rng.integers(600, 780)), rng)
    sheet.write(0.07, _phrase(rng, 3).title(), scale=1.4)
    sheet.advance(3)
    column = rng.uniform(0.45, 0.55)
    while sheet.has_room(3):
        values = (_date(rng), text.amount(rng, int(rng.integers(4, 9))), _phrase(rng, 2).title())
        sheet.write(0.07, f"{_phrase(rng, int(rng.integers(1, 3))).capitalize()}:")
        sheet.write(column, pick(rng, values))
        sheet.rule(column - 0.01, 0.94, 1.5)
        sheet.advance(rng.uniform(2, 2.6))
    return sheet.image


def render_page(rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) uint8."""
    printed = (_receipt if rng.random() < 0.6 else _form)(rng)
    scanned = printed.rotate(rng.normal(0, 0.4), Image.Resampling.BILINEAR).reduce(_OVERSAMPLING)
    alpha = cv2.GaussianBlur(np.asarray(scanned, np.float32) / 255, (0, 0), rng.uniform(0.4, 0.8))

    def uneven(cells: int, depth: float) -> np.ndarray:
        field = 1 - depth * rng.random((cells, cells), np.float32)
        return cv2.resize(field, scanned.size, interpolation=cv2.INTER_CUBIC)[..., None]

    paper = (rng.uniform(225, 250) - rng.uniform(0, [2, 5, 12])) * uneven(4, 0.04)
    colour = rng.uniform(10, 70) + rng.uniform(0, [5, 5, 25])
    return add_grain(paper + alpha[..., None] * uneven(24, 0.2) * (colour - paper), rng.uniform(1.5, 4), rng)
