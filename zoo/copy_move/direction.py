"""Which of a pair is the copy."""

from dataclasses import replace

import cv2
import numpy as np

from ...datamodules.images.page import Page
from .likeness import cosine_waves, grown
from .pairs import Pair, Patch, twin_view, widened

_CLEAR_LEAN, _FAINT_LATTICE = 0.15, 0.05
_WAVES = cosine_waves(8)


def _lattice(grey: np.ndarray, grid: tuple[int, int], pair: Pair) -> float:
    """How much emptier the JPEG blocks of `one` are than the same content at its twin."""
    left, top, right, bottom = pair.one.box
    x, y = left + (grid[1] - left) % 8, top + (grid[0] - top) % 8
    rows, columns = (bottom - y) // 8, (right - x) // 8
    if min(rows, columns) < 1:
        return 0
    box = x, y, x + 8 * columns, y + 8 * rows
    whole = pair.one.mask[y - top :, x - left :][: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8).all((1, 3))
    views = np.stack([grey[y : box[3], x : box[2]], twin_view(grey, pair.transform, box)[0]]).astype(np.float32)
    blocks = views.reshape(2, rows, 8, columns, 8).swapaxes(2, 3)[:, whole]
    own, twin = np.log1p(np.abs(_WAVES @ blocks @ _WAVES.T)).mean((1, 2, 3)) if whole.any() else (0, 0)
    return float(twin - own)


def _seam(grey: np.ndarray, area: Patch) -> float:
    """How much the picture changes across the outline."""
    left, top, right, bottom = widened(area.box, 4, grey.shape)
    inside = np.zeros((bottom - top, right - left), bool)
    inside[Patch(area.left - left, area.top - top, area.mask).window] = area.mask
    rim = grown(inside, 2) & grown(~inside, 2)
    slopes = [cv2.Sobel(grey[top:bottom, left:right], cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0)]
    return float(np.log1p(np.hypot(*slopes)[rim]).mean()) if rim.any() else 0


def with_direction(page: Page, grey: np.ndarray, pair: Pair, subject: str) -> Pair:
    """The pair with the likelier copy first. A copy has a seam, and has left the grid of an earlier JPEG."""
    swapped = pair.swapped()
    seam = _seam(grey, pair.one) - _seam(grey, pair.other)
    lattice = 0 if page.table is None else _lattice(grey, page.grid, swapped) - _lattice(grey, page.grid, pair)
    lean = seam + 1.5 * lattice
    # In a photograph an object's own outline looks like a seam, so both signs must agree.
    trusted = subject == "documents" or (seam * lattice > 0 and abs(lattice) > _FAINT_LATTICE)
    return replace(pair if lean >= 0 else swapped, directed=trusted and abs(lean) > _CLEAR_LEAN)
