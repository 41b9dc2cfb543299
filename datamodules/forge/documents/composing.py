"""Made-up pages that are born digital: letters, invoices and phone screens, in any font and script.

Their logos, codes, charts and coloured bands are what a detector must learn to leave alone.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ...images.jpeg import compress
from ..forger import pick
from ..painting import smooth_field, to_bytes
from . import text

Colour = tuple[int, ...]


class _Layout:
    """Each method adds one part below what is there."""

    def __init__(self, rng: np.random.Generator, fonts: Sequence[Path], screen: bool) -> None:
        self.rng, self.size = rng, int(rng.integers(22, 44) if screen else rng.integers(13, 36))
        dark = rng.random() < (0.25 if screen else 0.02)
        tint = rng.uniform(0, 28, 3) if rng.random() < (0.6 if screen else 0.2) else np.zeros(3)
        self.paper: Colour = tuple((12 + tint if dark else 255 - tint).astype(int).tolist())
        self.ink: Colour = (int(rng.integers(215, 256) if dark else pick(rng, (0, 0, 20, 50))),) * 3
        self.accent = self._colour()
        self.width, self.height = (int(rng.integers(600, 1080)), 1400) if screen else (1100, 1200)
        self.image = Image.new("RGB", (self.width, self.height), self.paper)
        self.pen, self.hands = ImageDraw.Draw(self.image), [text.Hand(rng, fonts) for _ in range(2)]
        self.left, self.y = int(rng.integers(15, 90)), float(rng.integers(10, 60))
        self.right = self.width - self.left

    def _colour(self) -> Colour:
        return tuple(self.rng.integers(0, 220, 3).tolist())

    def _faint(self, share: float) -> Colour:
        return tuple(round(one + share * (other - one)) for one, other in zip(self.paper, self.accent, strict=True))

    def _write(
        self, x: float, words: str, hand: int = 0, scale: float = 1, ink: Colour = (), anchor: str = "la"
    ) -> None:
        face = text.font(self.hands[hand].face, max(int(self.size * scale), 8))
        self.pen.text((x, self.y), words, ink or self.ink, face, anchor)

    def _phrase(self, width: float, hand: int = 0) -> str:
        lengths = self.rng.integers(2, 10, max(int(width / self.size / 3.9), 1)).tolist()
        writer = self.hands[hand]
        return " ".join(writer.word(n) if self.rng.random() < 0.85 else writer.entry(n) for n in lengths)

    def heading(self) -> None:
        scale, banded = self.rng.uniform(1.1, 2.4), self.rng.random() < 0.4
        if banded:
            self.pen.rectangle((0, self.y - 8, self.width, self.y + 1.5 * scale * self.size), self.accent)
        ink = (255,) * 3 if banded else pick(self.rng, (self.ink, self.accent))
        self._write(self.left, self._phrase(self.width / 2 / scale, 1).title(), 1, scale, ink)
        self.y += 1.6 * scale * self.size

    def paragraph(self) -> None:
        spacing, scale = self.rng.uniform(1.2, 1.8), pick(self.rng, (1, 1, 0.75))
        for _ in range(self.rng.integers(2, 7)):
            self._write(self.left, self._phrase(self.rng.uniform(0.7, 1) * self.right / scale), scale=scale)
            self.y += spacing * scale * self.size

    def fields(self) -> None:
        """Filled in, as forms are, in another font than their labels."""
        hand, ink = int(self.rng.integers(2)), pick(self.rng, (self.ink, self.ink, self.accent))
        x, anchor = pick(self.rng, ((self.right, "ra"), (self.width // 2, "la")))
        for _ in range(self.rng.integers(2, 7)):
            self._write(self.left, self._phrase(self.width / 4).title() + ":")
            self._write(x, self.hands[hand].entry(int(self.rng.integers(4, 12))), hand, 1, ink, anchor)
            self.y += 1.8 * self.size

    def table(self) -> None:
        edges = np.linspace(self.left, self.right, max(min(self.width // (6 * self.size), 7), 2) + 1)
        rule, shade = pick(self.rng, (None, self.ink, self._faint(0.5))), pick(self.rng, (0, 0.08, 0.2))
        rows = int(self.rng.integers(3, 9))
        for row in range(rows):
            for left, right in itertools.pairwise(edges):
                cell = left, self.y - 0.3 * self.size, right, self.y + 1.5 * self.size
                self.pen.rectangle(cell, self._faint(shade * (1 - row % 2)), rule)
                hand = int(row in (0, rows - 1))
                self._write(right - 8, self.hands[hand].entry(int(self.rng.integers(2, 8))), hand, anchor="ra")
            self.y += 1.8 * self.size

    def message(self) -> None:
        lines, width = int(self.rng.integers(1, 4)), self.width * self.rng.uniform(0.4, 0.7)
        left = pick(self.rng, (self.left, self.right - width))
        bubble = left, self.y, left + width, self.y + (1.4 * lines + 1.4) * self.size
        self.pen.rounded_rectangle(bubble, self.size // 2, self._faint(0.1 if left == self.left else 0.35))
        self.y += 0.4 * self.size
        for _ in range(lines):
            self._write(left + self.size / 2, self._phrase(0.85 * width))
            self.y += 1.4 * self.size
        self._write(left + width - 10, f"{self.rng.integers(24)}:{self.rng.integers(10, 60)}", 0, 0.6, (128,) * 3, "ra")
        self.y += self.size

    def _place(self, picture: Image.Image) -> None:
        self.image.paste(picture, (int(self.rng.integers(max(self.width - picture.width, 1))), int(self.y)))
        self.y += picture.height * pick(self.rng, (1, 1, 0.3))

    def code(self) -> None:
        """A bar code or a square one."""
        rows, module = pick(self.rng, (1, 25, 33)), int(self.rng.integers(2, 6))
        bits = Image.fromarray(self.rng.random((rows, 90 if rows == 1 else rows)) < 0.5)
        self._place(bits.resize((bits.width * module, max(rows, 20) * module)))

    def logo(self) -> None:
        """Shapes and a name, drawn large and scaled to fit. Some come from a JPEG, as embedded pictures do."""
        picture = Image.new("RGB", (400, 200), self.paper)
        pen = ImageDraw.Draw(picture)
        for _ in range(self.rng.integers(1, 5)):
            circle = (*self.rng.uniform(70, 130, 2).tolist(), self.rng.uniform(20, 70))
            pen.regular_polygon(circle, pick(self.rng, (3, 4, 6, 60)), self.rng.uniform(0, 90), self._colour())
        pen.text((190, 100), self.hands[1].word(4).upper(), self.accent, text.font(self.hands[1].face, 60), "lm")
        if self.rng.random() < 0.3:
            picture = Image.fromarray(compress(np.asarray(picture), int(self.rng.integers(60, 95))).pixels)
        height = int(self.rng.integers(50, 170))
        self._place(picture.resize((2 * height, height), Image.Resampling.BICUBIC))

    def chart(self) -> None:
        height, width = self.rng.integers((80, 12), (220, 50)).tolist()
        for left in range(self.left, int(self.right * self.rng.uniform(0.4, 0.9)), int(1.5 * width)):
            top = self.y + height * self.rng.random()
            self.pen.rectangle((left, top, left + width, self.y + height), self._faint(self.rng.uniform(0.5, 1)))
        self.y += height

    def banner(self) -> None:
        shape = int(self.rng.integers(60, 220)), int(self.rng.integers(150, self.width))
        layers = [sum(smooth_field(shape, 2**n + 1, self.rng) / 1.6**n for n in range(6)) for _ in range(3)]
        self._place(Image.fromarray(to_bytes(105 * np.dstack(layers))))


def compose_page(rng: np.random.Generator, fonts: Sequence[Path] = ()) -> np.ndarray:
    """(H, W, 3) uint8."""
    page = _Layout(rng, fonts, screen := bool(rng.random() < 0.25))
    body = (page.message,) * 6 + (page.fields,) * 2 if screen else (page.paragraph, page.fields, page.table) * 3
    while page.y < page.height:
        pick(rng, (*body, page.heading, page.heading, page.logo, page.code, pick(rng, (page.chart, page.banner))))()
        page.y += rng.uniform(0.4, 1.6) * page.size
    return np.array(page.image)
