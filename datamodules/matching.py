"""Finding images that show the same picture: copies, near-duplicates, and a source with its edits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from .errors import FileError
from .thumbnails import SIDE, Thumbnail

_TILE = 16
_NEIGHBOURS = 6  # compared within a bucket: enough to chain a group, and linear however full the bucket
_TILE_BASIS = np.cos(np.pi * np.arange(5)[:, None] * (np.arange(_TILE) + 0.5) / _TILE).astype(np.float32)


def _tile_keys(thumbnail: Thumbnail) -> list[int]:
    """A hash of each tile's coarse shape. An edit spoils only the tiles that it touches."""
    tiles = thumbnail.grey.reshape(-1, _TILE, SIDE // _TILE, _TILE).swapaxes(1, 2).reshape(-1, _TILE, _TILE)
    spectrum = (_TILE_BASIS @ tiles @ _TILE_BASIS.T).reshape(len(tiles), -1)[:, 1:]
    keys = (spectrum > 0) @ (1 << np.arange(spectrum.shape[1])) * len(tiles) + np.arange(len(tiles))
    return keys[np.abs(spectrum).mean(1) > 16].tolist()  # a blank tile matches anything


def agreement(one: Thumbnail, other: Thumbnail) -> float:
    """The share of detailed cells, outside both masks, in which two images agree."""
    if abs(one.shape[0] * other.shape[1] / (one.shape[1] * other.shape[0]) - 1) > 0.03:
        return 0.0
    first, second = (cv2.Laplacian(thumbnail.grey, cv2.CV_32F) for thumbnail in (one, other))
    detail = np.maximum(np.abs(first), np.abs(second))
    compared = detail > 12
    for edited in (one.edited, other.edited):
        if edited is not None:
            compared &= cv2.dilate(edited.view(np.uint8), np.ones((3, 3), np.uint8)) == 0
    if compared.sum() < 40:
        return 0.0
    return float((np.abs(first - second) < 4 + 0.2 * detail)[compared].mean())


def matches(images: Sequence[Thumbnail | FileError]) -> Iterator[tuple[int, int]]:
    """Pairs of indices that show the same picture; enough of them to connect each family."""
    buckets: dict[int, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        earlier: set[int] = set()
        if isinstance(image, Thumbnail):
            for key in _tile_keys(image):
                earlier.update(buckets[key][-_NEIGHBOURS:])
                buckets[key].append(index)
        for other in sorted(earlier):
            candidate = images[other]
            assert isinstance(image, Thumbnail) and isinstance(candidate, Thumbnail)
            # Without a mask, the edit itself counts against the match.
            needed = 0.8 if image.localised and candidate.localised else 0.5
            if agreement(image, candidate) >= needed:
                yield other, index
