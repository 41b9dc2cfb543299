"""Fonts and made-up words."""

import functools
import importlib.util
import string
from pathlib import Path
from typing import cast

import numpy as np
from PIL import ImageFont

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


@functools.lru_cache(2048)
def font(name: str, size: int) -> ImageFont.FreeTypeFont:
    if name == "Aileron":
        return cast(ImageFont.FreeTypeFont, ImageFont.load_default(size))
    package = importlib.util.find_spec("matplotlib")
    assert package and package.origin
    path = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / f"{name}.ttf"
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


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
