"""Mask files and polygons to boolean arrays."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..common.errors import choose
from ..common.files import PathLike, read_bytes
from .decoding import opened, orientation_of
from .page import upright
from .resizing import resize_mask

Polygon = Sequence[float]
"""x1, y1, x2, y2, ... of the outline. Four numbers are a box: left, top, right, bottom, ends exclusive."""

_LARGEST_CLASS_INDEX = 15


def _brightest(levels: np.ndarray) -> np.ndarray:
    return levels if levels.ndim == 2 else np.maximum.reduce(np.moveaxis(levels, 2, 0).copy())


def _bright(levels: np.ndarray) -> np.ndarray:
    """Half of the peak suits 0/255, colours, soft edges and JPEG noise; a low peak means class indices."""
    levels = _brightest(levels)
    peak = int(levels.max())
    return levels > (0 if peak <= _LARGEST_CLASS_INDEX else peak // 2)


def _green(levels: np.ndarray) -> np.ndarray:
    return levels[..., 1] > levels[..., 0] if levels.ndim == 3 else np.zeros(levels.shape, bool)


MASK_RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bright": _bright,
    "dark": lambda levels: ~_bright(levels),
    "nonzero": lambda levels: _brightest(levels) > 0,
    "faint": lambda levels: _brightest(levels) > 25,
    "green": _green,
}


def _levels(image: Image.Image) -> np.ndarray:
    if image.mode == "1":
        return np.asarray(image.convert("L"))
    if len(image.getbands()) == 1 and image.mode != "P":
        return np.asarray(image)
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    layers = np.asarray(image.convert("RGBA"))
    colour, alpha = layers[..., :3], layers[..., 3]
    if alpha.min() == alpha.max():
        return colour
    # Strokes on a clear layer mark the region whatever their colour.
    return colour * (alpha[..., None] > 127) if colour[alpha > 127].any() else alpha


def read_mask(locator: PathLike, rule: str = "bright") -> np.ndarray:
    """(H, W) bool, True where forged."""
    binarise = choose("mask rule", rule, MASK_RULES)
    with opened(read_bytes(locator), locator) as image:
        image.load()
        return upright(binarise(_levels(image)), orientation_of(image))


def draw_mask(polygons: Iterable[Polygon], shape: tuple[int, int]) -> np.ndarray:
    canvas = Image.new("L", shape[::-1])
    pen = ImageDraw.Draw(canvas)
    for points in polygons:
        if len(points) > 4:
            pen.polygon(list(points), fill=1)
        else:
            left, top, right, bottom = map(round, points)
            canvas.paste(1, (left, top, max(left, right), max(top, bottom)))
    return np.array(canvas, bool)


def mask_fit(mask: tuple[int, ...], page: tuple[int, int], orientation: int) -> tuple[bool, str]:
    """Whether a mask of this shape can be laid on a page of that one, and what a user should know of it."""
    if mask == page or (orientation >= 5 and mask == page[::-1]):
        return True, ""
    sizes = f"the mask is {mask[1]}x{mask[0]} and the image {page[1]}x{page[0]}"
    if abs(mask[0] * page[1] / (mask[1] * page[0]) - 1) <= 0.02:
        return True, f"{sizes}; scaled to fit"
    # Swapped sides could be a transposition or either quarter turn, and a wrong guess is a wrong score.
    return False, f"{sizes}; counted as forged with no mask"


def align_mask(mask: np.ndarray, shape: tuple[int, int], orientation: int = 1) -> tuple[np.ndarray | None, str]:
    """Fit a mask to its page. Returns the mask, or None if it cannot be placed, and what was done."""
    fits, note = mask_fit(mask.shape, shape, orientation)
    if not fits or mask.shape == shape:
        return mask if fits else None, note
    return resize_mask(mask, shape) if note else upright(mask, orientation), note
