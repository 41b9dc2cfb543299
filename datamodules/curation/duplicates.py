"""Finding images that show the same picture: copies, other scans of a photograph, and a source with its edits."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from ..common.errors import FileError
from .thumbnails import SIDE, Thumbnail

_TILE = 16
_NEIGHBOURS = 6  # compared within a bucket: enough to chain a group, and linear however full the bucket
_TILE_BASIS = np.cos(np.pi * np.arange(5)[:, None] * (np.arange(_TILE) + 0.5) / _TILE).astype(np.float32)
_COARSE, _KEYS, _KEY_BITS = 24, 96, 14
_PAPER, _MOST_PAPER = 170, 0.4  # a grey level, and the share of a picture above it
_SAME_SCENE = 0.5  # over a million pairs of different photographs all stayed under 0.35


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


def _scene(thumbnail: Thumbnail) -> np.ndarray | None:
    """Where a photograph is lighter or darker than its surroundings, whatever its tones and exact framing.

    Flat parts add nothing to a product of two. Pages get none, as different ones share a template.
    """
    if np.mean(thumbnail.grey > _PAPER) > _MOST_PAPER:
        return None
    coarse = cv2.resize(thumbnail.grey.astype(np.float32), (_COARSE, _COARSE), interpolation=cv2.INTER_AREA)
    return ((coarse - cv2.GaussianBlur(coarse, (0, 0), 1)) / 2).clip(-1, 1).ravel() / _COARSE


@functools.cache
def _hyperplanes() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((_KEYS * _KEY_BITS, _COARSE**2), np.float32)


def _scene_keys(scene: np.ndarray) -> list[int]:
    signs = (_hyperplanes() @ scene > 0).reshape(_KEYS, _KEY_BITS)
    return (signs @ (1 << np.arange(_KEY_BITS)) * _KEYS + np.arange(_KEYS)).tolist()


def _candidates(keyed: Iterable[tuple[int, list[int]]]) -> Iterator[tuple[int, int]]:
    """Each index with the latest few that share a key with it."""
    buckets: dict[int, list[int]] = defaultdict(list)
    for index, keys in keyed:
        earlier: set[int] = set()
        for key in keys:
            earlier.update(buckets[key][-_NEIGHBOURS:])
            buckets[key].append(index)
        yield from ((other, index) for other in sorted(earlier))


def matches(images: Sequence[Thumbnail | FileError]) -> Iterator[tuple[int, int]]:
    """Pairs of indices that show the same picture; enough of them to connect each family."""
    readable = {index: image for index, image in enumerate(images) if isinstance(image, Thumbnail)}
    for first, second in _candidates((index, _tile_keys(image)) for index, image in readable.items()):
        one, other = readable[second], readable[first]
        # Without a mask, the edit itself counts against the match.
        if agreement(one, other) >= (0.8 if one.localised and other.localised else 0.5):
            yield first, second
    scenes = {index: scene for index, image in readable.items() if (scene := _scene(image)) is not None}
    for first, second in _candidates((index, _scene_keys(scene)) for index, scene in scenes.items()):
        if scenes[first] @ scenes[second] >= _SAME_SCENE:
            yield first, second
