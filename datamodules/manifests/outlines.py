"""Regions given as numbers: boxes, polygons and COCO's run-lengths."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..images.decoding import MAX_PIXELS
from ..images.masks import Polygon, draw_mask

_FARTHEST = 1e6


def as_polygons(given: Any) -> list[Polygon] | None:
    """One box or outline, or a list of them; each flat or as [x, y] pairs. In a table's cell, as JSON."""
    try:
        shapes = json.loads(given) if isinstance(given, str) and given else given
        if not shapes:
            return None
        if not isinstance(shapes[0], list) or (len(shapes[0]) == 2 and not isinstance(shapes[0][0], list)):
            shapes = [shapes]
        flat = [[n for pair in shape for n in pair] if isinstance(shape[0], list) else shape for shape in shapes]
        if all(len(shape) >= 4 and len(shape) % 2 == 0 and all(abs(n) < _FARTHEST for n in shape) for shape in flat):
            if any(len(shape) == 4 and (shape[2] < shape[0] or shape[3] < shape[1]) for shape in flat):
                raise ValueError("a box ends before it starts; write [left, top, right, bottom]")
            return flat
    except (TypeError, LookupError, json.JSONDecodeError):
        pass
    raise ValueError("`polygons` holds neither [left, top, right, bottom] boxes nor [x1, y1, x2, y2, ...] outlines")


def as_canvas(given: Any) -> tuple[int, int] | None:
    if not given or not all(given):
        return None
    height, width = (int(float(side)) for side in given)
    if min(height, width) < 0 or height * width > MAX_PIXELS:
        raise ValueError(f"an image cannot be {width}x{height}")
    return (height, width) if height and width else None


def runs_of(region: np.ndarray | dict[str, Any]) -> str:
    """The compressed run-lengths of an (H, W) mask, or of a COCO segmentation."""
    from pycocotools import mask as coco

    if isinstance(region, np.ndarray):
        return coco.encode(np.asfortranarray(region, np.uint8))["counts"].decode()
    if isinstance(region["counts"], str):
        return region["counts"]
    if sum(region["counts"]) != np.prod(region["size"]) or min(region["counts"]) < 0:
        raise ValueError("a run-length mask does not add up to its size")
    return coco.frPyObjects(region, *region["size"])["counts"].decode()


def draw_regions(polygons: Sequence[Polygon], runs: Sequence[str], canvas: tuple[int, int]) -> np.ndarray:
    """As COCO draws them: a pixel is inside an outline if its centre is."""
    mask, outlines = draw_mask((p for p in polygons if len(p) == 4), canvas), [list(p) for p in polygons if len(p) > 4]
    if outlines or runs:
        from pycocotools import mask as coco

        regions = [{"size": list(canvas), "counts": counts} for counts in runs]
        for region in regions + ([coco.merge(coco.frPyObjects(outlines, *canvas))] if outlines else []):
            drawn = coco.decode(region) > 0
            if np.count_nonzero(drawn) != coco.area(region):
                raise ValueError("a run-length mask does not add up to its size")
            mask |= drawn
    return mask
