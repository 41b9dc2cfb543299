"""Made-up receipts, forms and statements, scanned or born digital, so that no data set is needed."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..forger import pick
from ..painting import add_grain, smooth_field, to_bytes
from . import text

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


def _statement(rng: np.random.Generator) -> Image.Image:
    sheet = _Sheet(int(rng.integers(620, 760)), int(rng.integers(560, 700)), rng)
    sheet.write(0.05, _phrase(rng, 3).title(), scale=1.2)
    sheet.advance(2.5)
    columns, scale = np.linspace(0.3, 0.96, rng.integers(4, 6)), rng.uniform(0.55, 0.85)
    ruled, shade, top, row = rng.random() < 0.7, int(rng.choice([0, 15, 35])), sheet.y, 0
    while sheet.has_room(3):
        band = 0.04 * sheet.image.width, sheet.y, 0.96 * sheet.image.width, sheet.y + 1.9 * scale * sheet.size
        sheet.pen.rectangle(band, shade * (row := 1 - row), 200 if ruled else None, _OVERSAMPLING)
        sheet.advance(0.35 * scale)
        sheet.write(0.05, _date(rng), scale=scale)
        for right in columns[1:]:
            sheet.write(right - 0.015, text.any_word(rng, int(rng.integers(3, 8))), "ra", scale)
        sheet.advance(1.55 * scale)
    for x in columns[:-1] * sheet.image.width if ruled else ():
        sheet.pen.line((x, top, x, sheet.y), 200, _OVERSAMPLING)
    return sheet.image


def render_page(rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) uint8."""
    layout = pick(rng, (_receipt, _receipt, _form, _statement))
    printed = layout(rng)
    if layout is not _receipt and rng.random() < 0.5:
        coverage = np.asarray(printed.reduce(_OVERSAMPLING), np.float32)[..., None] / 255
        return to_bytes(255 + coverage * (rng.uniform(0, [30, 50, 110]) - 255))
    scanned = printed.rotate(rng.normal(0, 0.4), Image.Resampling.BILINEAR).reduce(_OVERSAMPLING)
    alpha = cv2.GaussianBlur(np.asarray(scanned, np.float32) / 255, (0, 0), rng.uniform(0.4, 0.8))
    alpha *= 1 - 0.2 * smooth_field(alpha.shape, 24, rng)
    light = 1 - 0.04 * smooth_field(alpha.shape, 4, rng)[..., None]
    paper = (rng.uniform(225, 250) - rng.uniform(0, [2, 5, 12])) * light
    colour = rng.uniform(10, 70) + rng.uniform(0, [5, 5, 25])
    return add_grain(paper + alpha[..., None] * (colour - paper), rng.uniform(1.5, 4), rng)
