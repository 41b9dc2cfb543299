"""A page as another device would have captured it. Each look also rescales the page."""

import cv2
import numpy as np

from ...images.resizing import rescale, resized
from ..forger import pick
from ..painting import add_grain, greyed, sharpen, smooth_field, to_bytes


def _levels(pixels: np.ndarray, black: float, white: float, gamma: float = 1) -> np.ndarray:
    """`white` is a share of the paper's brightness, so below 1 the paper is burnt out."""
    paper = max(float(np.percentile(pixels[::8, ::8, 1], 70)), black + 40)
    curve = ((np.arange(256) - black) / (white * paper - black)).clip(0, 1) ** gamma
    return cv2.LUT(pixels, to_bytes(255 * curve))


def _tinted(pixels: np.ndarray, depth: float, rng: np.random.Generator) -> np.ndarray:
    return cv2.transform(pixels, np.diag(1 - depth * rng.random(3)))


def scan(pixels: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    toned = _levels(rescale(pixels, scale), rng.uniform(-30, 60), rng.uniform(0.92, 1.12), rng.uniform(0.8, 1.8))
    toned = greyed(toned) if rng.random() < 0.4 else _tinted(toned, rng.choice([0, 0.06, 0.2]), rng)
    return sharpen(add_grain(toned, rng.uniform(0.5, 4), rng) if rng.random() < 0.6 else toned, rng.uniform(-0.6, 0.8))


def phone_photo(pixels: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    pixels = rescale(pixels, scale)
    tilt = np.eye(3) + rng.normal(0, [[0.02, 0.02, 0], [0.02, 0.02, 0], [6e-5, 6e-5, 0]])
    tilted = cv2.warpPerspective(pixels, tilt, pixels.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    light = rng.uniform(0.5, 1) * (1 - rng.uniform(0.05, 0.3) * smooth_field(pixels.shape, 3, rng))
    shaded = cv2.multiply(_tinted(tilted, 0.15, rng), cv2.merge([light.astype(np.float32)] * 3), dtype=cv2.CV_8U)
    lit = add_grain(shaded, rng.uniform(1, 6), rng)
    return sharpen(cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.4, pick(rng, (1, 1.8)))), rng.uniform(0, 1.2), 1.5)


def screenshot(pixels: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    flat = _levels(greyed(rescale(pixels, scale)), rng.uniform(30, 90), rng.uniform(0.8, 0.9))
    return _tinted(flat, rng.choice([0, 0, 0.08, 0.25]), rng)


def fax(pixels: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Black and white alone, or that reduced to grey for viewing."""
    reduced = rng.random() < 0.7
    grey = cv2.cvtColor(pixels if reduced else rescale(pixels, scale), cv2.COLOR_RGB2GRAY)
    offset = rng.uniform(10, 35)
    bilevel = cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 41, offset)
    for x, y in (rng.random((rng.integers(60), 2)) * bilevel.shape[::-1]).astype(int).tolist():
        cv2.circle(bilevel, (x, y), int(rng.integers(2)), 0, -1)
    return cv2.cvtColor(rescale(bilevel, scale) if reduced else bilevel, cv2.COLOR_GRAY2RGB)


def copy(pixels: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """The same file at another size, perhaps squeezed along one side."""
    scales = scale * np.array([1, 1 if rng.random() < 0.7 else rng.uniform(0.7, 1.4)])
    return resized(pixels, tuple(np.ceil(scales * pixels.shape[:2]).astype(int).tolist()), cv2.INTER_CUBIC)


def cut_out(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sheet's edge on plain black or white, as straightening or cutting out leaves it.

    Clipped values break the JPEG lattice along such an edge, much as an edit does.
    """
    turns = int(rng.integers(4))
    sheet = np.rot90(pixels, turns).copy()
    height, width = sheet.shape[:2]
    columns = np.linspace(0, width, pick(rng, (2, 2, 6, 30)))
    rows = height * rng.uniform(0.03, 0.33) + rng.normal(0, 0.05) * columns + rng.normal(0, 2, len(columns))
    outside = np.array([(0, -1), *zip(columns, rows, strict=True), (width, -1)], np.int32)
    cv2.fillPoly(sheet, [outside], (pick(rng, (0, 0, 0, 255)),) * 3, pick(rng, (cv2.LINE_8, cv2.LINE_AA)))
    return np.ascontiguousarray(np.rot90(sheet, -turns))


LOOKS = (scan, scan, phone_photo, phone_photo, screenshot, fax, copy, copy)
