"""A printed page and a photograph, with noise like that of real ones."""

import cv2
import numpy as np

SOURCE, COPY = np.s_[38:78, 96:190], np.s_[241:281, 303:397]


def digital_page():
    page = np.full((420, 560), 255, np.uint8)
    for line in range(9):
        cv2.putText(page, f"ITEM {line * 137 % 1000:03} TOTAL 20.00 EUR", (20, 30 + 41 * line), 0, 1, 0, 2, cv2.LINE_AA)
    return np.dstack([page] * 3)


def scan(clipped=False):
    """Each printing of a glyph takes up ink in its own way."""
    rng = np.random.default_rng(0)
    ink = 1 - cv2.GaussianBlur(digital_page()[..., 0] / 255, (0, 0), 0.8)
    uptake = 0.75 + cv2.GaussianBlur(rng.normal(0, 0.8, ink.shape), (0, 0), 1.2)
    page = (275 if clipped else 215) * (1 - ink * uptake) + rng.normal(0, 2.5, ink.shape)
    return np.dstack([page.clip(0, 255).astype(np.uint8)] * 3)


def photograph(shape=(256, 320)):
    rng = np.random.default_rng(1)
    layers = (cv2.GaussianBlur(rng.normal(0, 45 * blur, (*shape, 3)), (0, 0), blur) for blur in (1, 2, 5, 12))
    return (128 + sum(layers)).clip(0, 255).astype(np.uint8)


def with_copy(pixels):
    pixels[COPY] = pixels[SOURCE]
    return pixels
