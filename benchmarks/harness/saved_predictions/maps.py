"""Reading saved maps: their values, their scale, and where the image lies in them."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from ....datamodules.common.errors import FileError
from ....datamodules.common.files import read_bytes
from ....datamodules.images.masks import read_layers

Shape = tuple[int, int]
FITS = ("stretch", "crop", "letterbox", "centre")
_MAP_KEYS = ("map", "heatmap", "pred", "mask", "arr_0")


def _read_picture(path: Path) -> np.ndarray:
    values, alpha = read_layers(path)
    if alpha is not None and alpha.min() < np.iinfo(alpha.dtype).max:
        if np.ptp(values, axis=(0, 1)).any() and not np.array_equal(values, alpha):
            raise FileError(path, "varies in both colour and transparency; save the probabilities in grey")
        return alpha
    if values.ndim == 3:
        raise FileError(path, "is a colour picture of a map; save the probabilities in grey")
    return values


def read_map(path: Path) -> tuple[np.ndarray, float | None]:
    """The stored (H, W) values, and the score if the file holds one."""
    if path.suffix.lower() not in (".npy", ".npz"):
        return _read_picture(path), None
    try:
        values, score = np.load(io.BytesIO(read_bytes(path)), allow_pickle=False), None
        if not isinstance(values, np.ndarray):
            key = values.files[0] if len(values.files) == 1 else next(key for key in _MAP_KEYS if key in values)
            values, score = values[key], values["score"].item() if "score" in values else None
    except (ValueError, OSError, EOFError, StopIteration, zipfile.BadZipFile) as error:
        raise FileError(path, "not a NumPy array of numbers; in an .npz with several, call it `map`") from error
    values = values if values.ndim == 2 else values.squeeze()
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise FileError(path, f"holds {values.dtype} of shape {values.shape}; save one number for each pixel")
    return values, score


def whole_scale(paths: Iterable[Path], dtype: np.dtype) -> int:
    """The whole number that means 1 in maps of this type. One file cannot tell it from a faint map; all can."""
    peaks: dict[int, Path] = {}
    graded = False
    for path in paths:
        if (values := read_map(path)[0]).dtype == dtype:
            peaks[peak := int(values.max())] = path
            graded = graded or bool(((values > 0) & (values < peak)).any())
            if dtype == np.uint16 and peak > 255:
                return 65535
            if dtype == np.uint8 and (graded or 1 < peak < 255):
                return 255
    peak = max(peaks)
    if peak <= 1 or (peak == 255 and (graded or 1 not in peaks)):
        return max(peak, 1)
    raise FileError(
        peaks[peak], f"reaches {peak}, and the maps' scale is unclear; add @scale=N for the value that means 1"
    )


def image_within(size: Shape, image: Shape, fit: str) -> tuple[slice, slice] | None:
    """The part of a map of this size that covers the image. None if it cannot have been fitted so."""
    if fit == "crop":
        return np.s_[: image[0], : image[1]] if size[0] >= image[0] and size[1] >= image[1] else None
    scale = min(size[0] / image[0], size[1] / image[1])
    height, width = size if fit == "stretch" else (max(round(side * scale), 1) for side in image)
    top, left = ((size[0] - height) // 2, (size[1] - width) // 2) if fit == "centre" else (0, 0)
    return np.s_[top : top + height, left : left + width]


def are_stretched(maps: Iterable[tuple[np.ndarray, Shape]]) -> bool:
    """Whether maps flag pixels wherever padding would lie, had their images been padded."""
    counts = {fit: np.zeros((2, 2)) for fit in FITS[1:]}  # flagged and all pixels, of the whole and of the image
    for heatmap, image in maps:
        flagged = heatmap > 0.5
        for fit, count in counts.items():
            if part := image_within(heatmap.shape, image, fit):
                count += np.array([[np.count_nonzero(area), area.size] for area in (flagged, flagged[part])])
    return all(
        (whole[0] - inside[0]) * inside[1] > 0.1 * inside[0] * (whole[1] - inside[1])
        for whole, inside in counts.values()
        if whole[1]
    )


def resized(heatmap: np.ndarray, shape: Shape) -> np.ndarray:
    return np.ascontiguousarray(heatmap) if heatmap.shape == shape else cv2.resize(heatmap, shape[::-1]).clip(0, 1)
