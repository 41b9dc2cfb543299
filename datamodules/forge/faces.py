"""Retouching a portrait. The face is taken to be the largest area of skin colour."""

import cv2
import numpy as np

from .forger import Donor, Edit, Forger
from .painting import add_grain, blend, sharpen, smooth_field, to_bytes


def _skin(pixels: np.ndarray) -> np.ndarray | None:
    # Skin of every tone lies in one small range of chroma (Chai and Ngan, 1999).
    chroma = cv2.cvtColor(cv2.GaussianBlur(pixels, (0, 0), 1.5), cv2.COLOR_RGB2YCrCb)
    skin = cv2.morphologyEx(cv2.inRange(chroma, (25, 135, 77), (255, 180, 127)), cv2.MORPH_OPEN, np.ones((7, 7)))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(skin)
    if count < 2 or stats[1:, cv2.CC_STAT_AREA].max() < max(0.02 * skin.size, 1000):
        return None
    return labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()


def _smooth(pixels: np.ndarray, skin: np.ndarray, size: float, rng: np.random.Generator) -> Edit:
    smooth = cv2.bilateralFilter(pixels, 9, rng.uniform(25, 60), size / rng.uniform(40, 80))
    strength = rng.uniform(0.7, 1)
    return cv2.addWeighted(smooth, strength, pixels, 1 - strength, 0), skin


def _heal(pixels: np.ndarray, skin: np.ndarray, size: float, rng: np.random.Generator) -> Edit:
    green, radius = pixels[..., 1].astype(np.float32), max(3, round(size / rng.uniform(22, 32)))
    darkness = cv2.GaussianBlur(green, (0, 0), radius / 2) - cv2.GaussianBlur(green, (0, 0), radius / 8)
    # Eyes, brows and lips are far darker than any blemish.
    features = cv2.dilate(((darkness > 18) | ~skin).astype(np.uint8), np.ones((2 * radius, 2 * radius)))
    darkness[features > 0] = 0
    spots = np.zeros(skin.shape, np.uint8)
    for _ in range(rng.integers(8, 20)):
        _, depth, _, centre = cv2.minMaxLoc(darkness)
        if depth > 0:
            cv2.circle(spots, centre, radius, 1, -1)
            cv2.circle(darkness, centre, 2 * radius, 0, -1)
    return cv2.inpaint(pixels, spots, 3, cv2.INPAINT_TELEA), spots.astype(bool)


def _whiten(pixels: np.ndarray, skin: np.ndarray, size: float, rng: np.random.Generator) -> Edit:
    lift = rng.uniform(2, 5)
    curve = 255 * np.log1p(np.arange(256) / 255 * (lift - 1)) / np.log(lift)
    return cv2.LUT(pixels, curve.round().astype(np.uint8)), skin


def _reshape(pixels: np.ndarray, skin: np.ndarray, size: float, rng: np.random.Generator) -> Edit:
    """Pull the cheeks and jaw towards the middle, as a slimming filter does."""
    rows, columns = np.mgrid[: skin.shape[0], : skin.shape[1]].astype(np.float32)
    x = (columns - columns[skin].mean()) / (0.65 * size)
    y = (rows - rows[skin].mean() - 0.12 * size) / (0.5 * size)
    falloff = np.maximum(1 - x**2 - y**2, 0) ** 2
    shifted = columns + rng.uniform(0.08, 0.2) * size * x * falloff
    return cv2.remap(pixels, shifted, rows.copy(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), falloff > 0


_RETOUCHES = {"smoothing": _smooth, "blemish-removal": _heal, "whitening": _whiten, "reshaping": _reshape}


class FaceForger(Forger):
    edits = tuple(_RETOUCHES)
    needs = "a face in colour"

    def excerpt(self, pixels: np.ndarray, side: int, rng: np.random.Generator, vary: bool) -> np.ndarray:
        """With `vary`, framed, lit and focused as in another studio."""
        if not vary:
            return pixels
        height, width = pixels.shape[:2]
        framing = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 5), rng.uniform(0.85, 1.45))
        framing[:, 2] += rng.normal(0, 0.04, 2) * (width, height)
        framed = cv2.warpAffine(pixels, framing, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
        curve = to_bytes(255 * (np.arange(256)[:, None] / 255) ** rng.uniform(0.85, 1.25) * rng.uniform(0.96, 1.04, 3))
        light = (1.05 - rng.uniform(0, 0.35) * smooth_field(pixels.shape, 3, rng)).astype(np.float32)
        lit = cv2.multiply(cv2.LUT(framed, curve[None]), cv2.merge([light] * 3), dtype=cv2.CV_8U)
        return sharpen(add_grain(lit, rng.uniform(0, 2.5), rng) if rng.random() < 0.4 else lit, rng.uniform(-0.2, 0.6))

    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        if (skin := _skin(pixels)) is None:
            return None
        size = float(np.sqrt(skin.sum()))
        content, mask = _RETOUCHES[kind](pixels, skin, size, rng)
        edited = blend(pixels, content, mask, size / 25 if mask is skin else 2)
        return None if np.array_equal(edited, pixels) else (edited, mask)
