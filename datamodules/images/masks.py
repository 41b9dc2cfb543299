"""Mask files and polygons to boolean arrays."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..common.errors import FileError, choose
from ..common.files import PathLike, read_bytes
from .decoding import opened, orientation_of
from .page import upright
from .resizing import resize_mask

Polygon = Sequence[float]
"""x1, y1, x2, y2, ... of the outline. Four numbers are a box: left, top, right, bottom, ends exclusive."""

_NEARLY_BLACK = 15
_LARGEST_CLASS_INDEX = 32
_VOID_COLOUR, _VOID_WIDTH = (224, 224, 192), 8  # the rim that Pascal VOC draws around an object
_WHITE = (255, 255, 255)
# How viridis, jet, plasma, cividis and turbo show zero.
_BACKGROUNDS = ((68, 1, 84), (0, 0, 128), (13, 8, 135), (0, 34, 78), (48, 18, 59), _WHITE)


class Ambiguous(FileError):
    """The file is sound but has two readings. The reason names the option that settles it."""


def _brightest(levels: np.ndarray) -> np.ndarray:
    return levels if levels.ndim == 2 else np.maximum.reduce(cv2.split(levels))


def _without_void(classes: np.ndarray, void: np.ndarray) -> np.ndarray:
    near = cv2.dilate(classes.view(np.uint8), np.ones((2 * _VOID_WIDTH + 1,) * 2, np.uint8))
    if not near[void].all():
        raise ValueError("255 lies beside class numbers; add @mask_rule=classes if it is void, else @mask_rule=nonzero")
    return classes


def _has_soft_edges(levels: np.ndarray) -> bool:
    """Whether edges climb through levels in between, as after blurring, scaling or JPEG."""
    ramps = steps = 0
    for lines in (levels, levels.T):
        for slope in (lines[1:] > lines[:-1], lines[1:] < lines[:-1]):
            ramps, steps = ramps + int(np.count_nonzero(slope[1:] & slope[:-1])), steps + int(np.count_nonzero(slope))
    return bool(ramps > 0.05 * steps)


def _drawn(levels: np.ndarray) -> np.ndarray:
    """Every region drawn above the background, at any level. A soft edge is cut halfway up."""
    floor, peak = int(levels.min()), int(levels.max())
    if 0 < 2 * floor <= peak:
        levels, peak = levels - floor, peak - floor
    if peak <= _NEARLY_BLACK:
        return levels > 0
    bright = levels > peak // 2
    if np.count_nonzero(bright) == np.count_nonzero(levels):
        return bright
    dim, corner = (levels > 0) & ~bright, levels[:-1, :-1]
    flat = corner[dim[:-1, :-1] & (corner == levels[1:, :-1]) & (corner == levels[:-1, 1:])]
    if len(flat) > 0.3 * np.count_nonzero(dim) and not _has_soft_edges(levels):
        numbered = peak == 255 == levels[bright].min() and levels[dim].max() <= _LARGEST_CLASS_INDEX
        return _without_void(dim, bright) if numbered else levels > 0
    for level, area in zip(*np.unique(flat[flat > peak // 16], return_counts=True), strict=True):
        if area >= 16 and area > 0.6 * np.count_nonzero(levels == level):
            return levels > level // 2
    return bright


def _distance(colours: np.ndarray, background: tuple[int, int, int]) -> np.ndarray:
    distance = _brightest(cv2.absdiff(colours, (*background, 0)))
    return distance * (distance > _NEARLY_BLACK)


def background_of(levels: np.ndarray) -> tuple[int, int, int] | None:
    """The colour that a mask is drawn on. None for black, and for any grey mask."""
    if levels.ndim == 2 or levels.dtype != np.uint8 or _brightest(levels).min() <= _NEARLY_BLACK:
        return None
    found = next((colour for colour in _BACKGROUNDS if not _distance(levels, colour).all()), None)
    if found is None and _distance(levels, levels[0, 0].tolist()).any():
        raise ValueError("its colours lie on neither black nor white; add @mask_rule=green, or save it in grey")
    return found


def _bright(levels: np.ndarray) -> np.ndarray:
    if background := background_of(levels):
        return _drawn(_distance(levels, background))
    if levels.ndim == 3:
        return _drawn(_brightest(levels) * (cv2.inRange(levels, _VOID_COLOUR, _VOID_COLOUR) == 0))
    return _drawn(levels)


def _dark(levels: np.ndarray) -> np.ndarray:
    darkest = levels if levels.ndim == 2 else np.minimum.reduce(cv2.split(levels))
    return _drawn(max(levels.max(), 1) - darkest)


def _green(levels: np.ndarray) -> np.ndarray:
    return levels[..., 1] > levels[..., 0] if levels.ndim == 3 else np.zeros(levels.shape, bool)


MASK_RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bright": _bright,
    "dark": _dark,
    "nonzero": lambda levels: _brightest(levels) > 0,
    "classes": lambda levels: _brightest(levels) % 255 > 0,
    "faint": lambda levels: _brightest(levels) > 25,
    "green": _green,
}


def read_layers(locator: PathLike) -> tuple[np.ndarray, np.ndarray | None]:
    """Upright values at their stored depth, (H, W) if grey and (H, W, 3) if not, and the alpha if there is one."""
    data = read_bytes(locator)
    with opened(data, locator) as image:
        deep = image.format in ("PNG", "TIFF") and ";16" in str(getattr(image, "tile", ""))
        if deep and len(image.getbands()) > 1:
            # Pillow keeps only the high byte of 16-bit colour.
            layers = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
            layers = layers[..., [2, 1, 0, 3][: layers.shape[2]]]
        elif len(image.getbands()) == 1 and image.mode != "P":
            layers = np.asarray(image.convert("L") if image.mode == "1" else image)
        else:
            layers = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
        image.load()
        layers = upright(layers, orientation_of(image))
    if layers.ndim == 2:
        return layers, None
    red, green, blue, *alpha = cv2.split(layers)
    grey = np.array_equal(red, green) and np.array_equal(red, blue)
    return red if grey else cv2.merge([red, green, blue]), alpha[0] if alpha else None


def read_levels(locator: PathLike) -> np.ndarray:
    """The whole numbers that a rule sees."""
    levels, alpha = read_layers(locator)
    if alpha is not None and (alpha.min() < alpha.max() or not (alpha.any() or np.ptp(levels))):
        # Strokes on a clear layer mark the region whatever their colour, unless they are light ones on black.
        shown = _brightest(levels) * (alpha > alpha.max() // 2)
        return shown if shown.any() else alpha
    if levels.dtype.kind == "f":
        return np.rint(np.nan_to_num(levels) * (255 if levels.max() <= 1 else 1)).clip(0, 65535).astype(np.uint16)
    return levels


def binarise(levels: np.ndarray, rule: str, name: PathLike) -> np.ndarray:
    try:
        return choose("mask rule", rule, MASK_RULES)(levels)
    except ValueError as doubt:
        raise Ambiguous(name, str(doubt)) from doubt


def read_mask(locator: PathLike, rule: str = "bright") -> np.ndarray:
    """(H, W) bool, True where forged."""
    return binarise(read_levels(locator), rule, locator)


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


def same_proportions(one: Sequence[int], other: Sequence[int]) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= 0.02


def lies_as_stored(mask: Sequence[int], page: Sequence[int], orientation: int) -> bool:
    """Whether its shape shows that a mask was made before EXIF turned the page."""
    return orientation >= 5 and not same_proportions(mask, page) and same_proportions(mask[::-1], page)


def mask_fit(mask: tuple[int, ...], page: tuple[int, int], orientation: int) -> tuple[bool, str]:
    """Whether a mask of this shape can be laid on a page of that one, and what a user should know of it."""
    turned = mask[::-1] if lies_as_stored(mask, page, orientation) else mask
    if turned == page:
        return True, ""
    sizes = f"the mask is {mask[1]}x{mask[0]} and the image {page[1]}x{page[0]}"
    if same_proportions(turned, page):
        return True, f"{sizes}; scaled to fit"
    # Swapped sides could be a transposition or either quarter turn, and a wrong guess is a wrong score.
    return False, f"{sizes}; counted as forged with no mask"


def align_mask(mask: np.ndarray, shape: tuple[int, int], orientation: int = 1) -> tuple[np.ndarray | None, str]:
    """Fit a mask to its page. Returns the mask, or None if it cannot be placed, and what was done."""
    fits, note = mask_fit(mask.shape, shape, orientation)
    if not fits:
        return None, note
    mask = upright(mask, orientation) if lies_as_stored(mask.shape, shape, orientation) else mask
    return resize_mask(mask, shape) if note else mask, note
