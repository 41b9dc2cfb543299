"""Finding images that show the same picture: copies, other scans of a photograph, and a source with its edits."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from ..common.errors import FileError
from .thumbnails import SIDE, Thumbnail

_TILE = 16
_NEIGHBOURS = 6  # compared within a bucket: enough to chain a group, and linear however full the bucket
_MOST_COMPARED, _CLOSE_BITS, _CHUNK = 8, 4, 1024
_TILE_BASIS = np.cos(np.pi * np.arange(5)[:, None] * (np.arange(_TILE) + 0.5) / _TILE).astype(np.float32)
_COARSE, _KEYS, _KEY_BITS = 24, 96, 14
_PAPER, _MOST_PAPER = 170, 0.4  # a grey level, and the share of a picture above it
_SAME_SCENE = 0.5  # over a million pairs of different photographs all stayed under 0.35
_SKETCH_BITS, _SKETCH_DISTANCE = 512, 205  # the same scene differs in at most 171 ± 11 signs, others in 256 ± 11


def _tile_keys(images: Sequence[Thumbnail]) -> np.ndarray:
    """(N, tiles) hashes of each tile's coarse shape, or -1 for a blank one. An edit spoils only those it touches."""
    tiles = np.array([image.grey for image in images]).reshape(-1, _TILE, SIDE // _TILE, _TILE).swapaxes(1, 2)
    spectrum = (_TILE_BASIS @ tiles @ _TILE_BASIS.T).reshape(len(images), (SIDE // _TILE) ** 2, -1)[..., 1:]
    keys = (spectrum > 0) @ (1 << np.arange(spectrum.shape[2]))
    return np.where(np.abs(spectrum).mean(2) > 16, keys, -1).astype(np.int32)


def _untouched_tiles(image: Thumbnail) -> np.ndarray:
    across = SIDE // _TILE
    if (edited := image.edited) is None:
        return np.full(across**2, image.localised)
    return ~edited.reshape(across, _TILE, across, _TILE).any((1, 3)).ravel()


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


def _scene(thumbnail: Thumbnail) -> np.ndarray:
    """Where a photograph is lighter or darker than its surroundings, whatever its tones and exact framing.

    Flat parts add nothing to a product of two. It does not suit pages, as different ones share a template.
    """
    coarse = cv2.resize(thumbnail.grey.astype(np.float32), (_COARSE, _COARSE), interpolation=cv2.INTER_AREA)
    return ((coarse - cv2.GaussianBlur(coarse, (0, 0), 1)) / 2).clip(-1, 1).ravel() / _COARSE


@functools.cache
def _hyperplanes() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((_KEYS * _KEY_BITS, _COARSE**2), np.float32)


def _signs(scenes: np.ndarray) -> np.ndarray:
    return np.packbits(scenes @ _hyperplanes().T > 0, axis=1)


def _in_chunks(function: Callable[[Any], np.ndarray], items: Any) -> np.ndarray:
    return np.concatenate([function(items[start : start + _CHUNK]) for start in range(0, len(items), _CHUNK)])


def _neighbours(keys: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each index, in the second array, with the latest few before it that have its key."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    for step in range(1, _NEIGHBOURS + 1):
        places = np.flatnonzero(ordered[step:] == ordered[:-step])
        yield order[places], order[places + step]


def _edits(images: Sequence[Thumbnail]) -> Iterator[tuple[int, int]]:
    keys = _in_chunks(_tile_keys, images)
    untouched, found = (keys >= 0) & np.array(list(map(_untouched_tiles, images))), []
    for tile in keys.T:
        detailed = np.flatnonzero(tile >= 0)
        for first, second in ((detailed[one], detailed[other]) for one, other in _neighbours(tile[detailed])):
            close = ((np.bitwise_count(keys[first] ^ keys[second]) <= _CLOSE_BITS) & (keys[first] >= 0)).sum(1)
            # One tile alone agrees by chance, ever more often as a set grows.
            likely = (close > 1) | ((untouched[first] & untouched[second]).sum(1) <= 3)
            found.append(np.stack([second, -close, first], 1)[likely].astype(np.int32))
    pairs = np.concatenate(found)
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    pairs = pairs[np.diff(pairs, axis=0, prepend=-1).any(1)]
    rank = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    for later, _, earlier in pairs[rank < _MOST_COMPARED].tolist():
        one, other = images[later], images[earlier]
        # Without a mask, the edit itself counts against the match.
        if agreement(one, other) >= (0.8 if one.localised and other.localised else 0.5):
            yield earlier, later


def _scans(images: Sequence[Thumbnail]) -> Iterator[tuple[int, int]]:
    photos = [
        index for index, image in enumerate(images) if np.count_nonzero(image.grey > _PAPER) <= _MOST_PAPER * SIDE**2
    ]
    if not photos:
        return
    scenes = np.fromiter((_scene(images[index]) for index in photos), np.dtype((np.float32, _COARSE**2)), len(photos))
    signs = _in_chunks(_signs, scenes)
    found: set[tuple[int, int]] = set()
    sketch = signs[:, : _SKETCH_BITS // 8].copy().view(np.uint64)
    for start in range(0, _KEYS * _KEY_BITS, _KEY_BITS):
        bits = np.unpackbits(signs[:, start // 8 : start // 8 + 3], axis=1)[:, start % 8 :][:, :_KEY_BITS]
        for first, second in _neighbours(bits @ (1 << np.arange(_KEY_BITS, dtype=np.uint16))):
            differing = np.bitwise_count(sketch.take(first, 0) ^ sketch.take(second, 0)).T.sum(0, np.uint16)
            near = differing <= _SKETCH_DISTANCE
            found.update(zip(first[near].tolist(), second[near].tolist(), strict=True))
    for one, other in sorted(found):
        if scenes[one] @ scenes[other] >= _SAME_SCENE:
            yield photos[one], photos[other]


def matches(images: Sequence[Thumbnail | FileError]) -> Iterator[tuple[int, int]]:
    """Pairs of indices that show the same picture; enough of them to connect each family."""
    readable = {index: image for index, image in enumerate(images) if isinstance(image, Thumbnail)}
    indices, pictures = list(readable), list(readable.values())
    for first, second in itertools.chain(_edits(pictures), _scans(pictures)) if pictures else ():
        yield indices[first], indices[second]
