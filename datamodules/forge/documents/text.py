"""Fonts and made-up words."""

import functools
import importlib.util
import string
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from PIL import ImageFont

from ...common.errors import FileError
from ..forger import pick

# Matplotlib and Pillow ship these, so every machine draws the same letters.
FONTS = (
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSans-Oblique",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
    "STIXGeneralBol",
    "STIXGeneralItalic",
    "cmb10",
    "cmtt10",
    "cmss10",
    "cmr10",
    "Aileron",
)
_SCRIPTS = {
    "Greek": range(0x3B1, 0x3CA),
    "Cyrillic": range(0x410, 0x450),
    "Hebrew": range(0x5D0, 0x5EB),
    "Arabic": range(0xFE8D, 0xFEF5),  # the joined forms, since no shaping is done
    "Devanagari": range(0x905, 0x93A),
    "Thai": range(0xE01, 0xE2F),
    "Kana": range(0x3041, 0x3097),
    "Han": range(0x4E00, 0x9FA6),
    "Hangul": range(0xAC00, 0xD7A4),
}
_FEWEST_LETTERS = 20


def _font_file(name: str | Path) -> Path:
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    return name if isinstance(name, Path) else Path(package.origin).parent / "mpl-data/fonts/ttf" / f"{name}.ttf"


@functools.lru_cache(2048)
def font(name: str | Path, size: int) -> ImageFont.FreeTypeFont:
    if name == "Aileron":
        return cast(ImageFont.FreeTypeFont, ImageFont.load_default(size))
    return ImageFont.truetype(_font_file(name), size, layout_engine=ImageFont.Layout.BASIC)


def letters(rng: np.random.Generator, alphabet: str, length: int) -> str:
    return "".join(alphabet[index] for index in rng.integers(len(alphabet), size=length))


def word(rng: np.random.Generator, length: int) -> str:
    return "".join(letters(rng, "aeiou" if place % 2 else "bcdfghklmnprstvw", 1) for place in range(length))


def amount(rng: np.random.Generator, length: int) -> str:
    digits = letters(rng, string.digits, length)
    return f"{digits[:-3]}.{digits[-2:]}" if length > 3 else digits


def any_word(rng: np.random.Generator, length: int) -> str:
    """Mostly numbers, which is what forgers change."""
    if rng.random() < 0.55:
        return amount(rng, length)
    return word(rng, length).upper() if rng.random() < 0.6 else word(rng, length).title()


@functools.cache
def _alphabets(name: str | Path) -> list[str]:
    """The letters that a font has of each script but Latin."""
    from fontTools.ttLib import TTFont, TTLibError

    try:
        known = {} if name == "Aileron" else TTFont(_font_file(name), fontNumber=0, lazy=True).getBestCmap() or {}
    except TTLibError as error:
        raise FileError(name, "not a font that can be read; remove it") from error
    found = ("".join(chr(code) for code in codes if code in known) for codes in _SCRIPTS.values())
    return [alphabet for alphabet in found if len(alphabet) >= _FEWEST_LETTERS]


class Hand:
    """One font and one of its scripts."""

    def __init__(self, rng: np.random.Generator, more_fonts: Sequence[Path] = ()) -> None:
        self.rng, self.face = rng, pick(rng, (*FONTS, *more_fonts))
        alphabets = _alphabets(self.face)
        large = [alphabet for alphabet in alphabets if len(alphabet) > 200]  # what such a font is for
        self.alphabet = pick(rng, large or alphabets) if alphabets and rng.random() < (0.85 if large else 0.15) else ""
        self.wide = bool(large and self.alphabet)

    def word(self, length: int) -> str:
        """About as wide as `length` Latin letters."""
        if not self.alphabet:
            return word(self.rng, length)
        return letters(self.rng, self.alphabet, max(round(0.65 * length), 1) if self.wide else length)

    def entry(self, length: int) -> str:
        return self.word(length) if self.alphabet and self.rng.random() < 0.6 else any_word(self.rng, length)
