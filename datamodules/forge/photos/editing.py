"""Editing one region of a photograph."""

import functools
from pathlib import Path

import cv2
import numpy as np

from ...common.files import read_bytes
from ...images.decoding import opened
from ...images.page import Box, cut
from ...images.resizing import rescale
from ..forger import Donor, Edit, Forger, around, pick
from ..history import History
from ..painting import add_grain, blend, greyed, resynthesise, seamless, sharpen
from . import regions

PASTED_EDITS = ("splice", "copy-move")
"""Their pixels come from a camera, unlike those of the other kinds."""
_LARGEST_REGENERATED = 384  # the autoencoder takes seconds even for this


def _borrow(source: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Of a few pieces, the one whose middle differs most from its rim, as it does around an object."""
    scale = 1 if rng.random() < 0.4 else np.exp(rng.uniform(-0.4, 0.8))
    scale = min(scale, source.shape[0] / shape[0], source.shape[1] / shape[1])
    height, width = (max(int(side * scale), 1) for side in shape[:2])
    corners = rng.integers(0, np.subtract(source.shape[:2], (height, width)) + 1, (4, 2))
    pieces = [source[top : top + height, left : left + width] for top, left in corners]

    def standing_out(piece: np.ndarray) -> float:
        cells = cv2.resize(piece, (12, 12), interpolation=cv2.INTER_NEAREST).astype(np.float32)
        return float(np.abs(cells[3:9, 3:9].mean((0, 1)) - cells.mean((0, 1))).sum())

    piece = np.ascontiguousarray(max(pieces, key=standing_out)[:, :: rng.choice([1, -1])])
    return cv2.resize(piece, shape[1::-1], interpolation=cv2.INTER_AREA if scale > 1.3 else cv2.INTER_CUBIC)


def _diffuse(patch: np.ndarray, region: np.ndarray) -> np.ndarray:
    # Diffusion inpainting leaves no detail, so it loses nothing by running small.
    size = tuple(min(side, 64) for side in region.shape[::-1])
    hole = cv2.dilate(cv2.resize(region.astype(np.uint8), size), np.ones((3, 3), np.uint8))
    hole[[0, -1]] = hole[:, [0, -1]] = 0
    filled = cv2.inpaint(cv2.resize(patch, size, interpolation=cv2.INTER_AREA), hole, 3, cv2.INPAINT_TELEA)
    return cv2.resize(filled, region.shape[::-1], interpolation=cv2.INTER_CUBIC)


def _remove(patch: np.ndarray, region: np.ndarray, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Colours flow in from the rim, bare or with texture from elsewhere in the picture."""
    filled = _diffuse(patch, region)
    if rng.random() < 0.3:
        return add_grain(filled, rng.uniform(0, 4), rng)
    texture = resynthesise(_borrow(pixels, patch.shape, rng), rng.uniform(1, 2), rng)
    detail = texture.astype(np.float32) - cv2.blur(texture, (int(rng.integers(7, 30)),) * 2)
    return add_grain(filled + np.float32(rng.uniform(0.3, 1)) * detail, rng.uniform(0, 2), rng)


def _paste(patch: np.ndarray, source: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    content = _borrow(source, patch.shape, rng)
    region = regions.outline(content, rng) if rng.random() < 0.6 else regions.shape(patch.shape, rng)
    if rng.random() < 0.3:
        content = cv2.convertScaleAbs(content, alpha=rng.uniform(0.8, 1.2))
    return seamless(patch, content, region) if rng.random() < 0.15 else content, region


@functools.lru_cache(4096)
def _cut_out(path: Path) -> np.ndarray:
    with opened(read_bytes(path), path) as image:
        image.thumbnail((512, 512))
        return np.array(image.convert("RGBA"))


def _place_object(pixels: np.ndarray, cut_out: np.ndarray, rng: np.random.Generator) -> Edit | None:
    """Scaled, turned a little, and toned more or less like its new surroundings."""
    share = np.exp(rng.uniform(np.log(0.15), np.log(0.85)))
    scale = min(share / max(np.divide(cut_out.shape[:2], pixels.shape[:2])), 1.8)
    piece = rescale(cv2.flip(cut_out, 1) if rng.random() < 0.5 else cut_out, scale)
    height, width = piece.shape[:2]
    if rng.random() < 0.25:
        piece = cv2.warpAffine(
            piece, cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 12), 1), (width, height)
        )
    top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1).tolist()
    box, region = (left, top, left + width, top + height), np.pad(piece[1:-1, 1:-1, 3] > 127, 1)
    if region.sum() < 64:
        return None
    patch, content = np.ascontiguousarray(cut(pixels, box)), np.ascontiguousarray(piece[..., :3])
    if rng.random() < 0.5:
        here, own = np.add(cv2.mean(patch)[:3], 8), np.add(cv2.mean(content, region.view(np.uint8))[:3], 8)
        content = cv2.transform(content, np.diag((here / own) ** rng.uniform(0.1, 0.6)))
    content = sharpen(content, rng.uniform(-0.8, 0.4)) if rng.random() < 0.3 else content
    return _laid_over(pixels, box, content, region, pick(rng, (0, 1.5, 1.5, 2.5, 4)))


def _laid_over(pixels: np.ndarray, box: Box, content: np.ndarray, region: np.ndarray, feather: float) -> Edit | None:
    edited, mask, patch = pixels.copy(), np.zeros(pixels.shape[:2], bool), cut(pixels, box)
    cut(edited, box)[:], cut(mask, box)[:] = blend(patch, content, region, feather), region
    return None if np.array_equal(cut(edited, box), patch) else (edited, mask)


class PhotoForger(Forger):
    edits = ("splice", "copy-move", "removal", "resynthesis", "regeneration")
    slow_edits = ("regeneration",)
    needs = "at least 64 pixels a side"
    asset_suffixes = frozenset({".png", ".webp"})

    def quick_edit(self, rng: np.random.Generator) -> str:
        return pick(rng, ("splice", "splice", *self.quick_edits))

    def excerpt(self, pixels: np.ndarray, side: int, rng: np.random.Generator, vary: bool) -> np.ndarray:
        scale = max(rng.uniform(0.6, 1.3), min(side / 2 / min(pixels.shape[:2]), 1)) if vary else 1
        part = around(pixels, rng.integers(pixels.shape[:2]).tolist(), round(side / scale))
        if not vary:
            return part
        tinted = cv2.transform(rescale(part, scale), np.diag(rng.uniform(0.85, 1.12) * rng.uniform(0.95, 1.05, 3)))
        if rng.random() < 0.06:
            tinted = greyed(tinted)
        return sharpen(cv2.flip(tinted, 1) if rng.random() < 0.5 else tinted, rng.uniform(-0.4, 0.6))

    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        if min(pixels.shape[:2]) < 64:
            return None
        if kind == "splice" and self.assets and rng.random() < 0.8:
            return _place_object(pixels, _cut_out(pick(rng, self.assets)), rng)
        pasted = kind in PASTED_EDITS
        largest = _LARGEST_REGENERATED if kind == "regeneration" else max(pixels.shape)
        box = regions.place(pixels.shape, (0.12, 0.7) if pasted else (0.15, 0.9), largest, rng)
        patch = np.ascontiguousarray(cut(pixels, box))
        if pasted:
            content, region = _paste(patch, History.draw(rng).received(donor()) if kind == "splice" else pixels, rng)
        else:
            region = (regions.strokes if rng.random() < 0.3 else regions.shape)(patch.shape, rng)
            if kind == "regeneration":
                from ..autoencoder import regenerate

                content = regenerate(patch)
            elif kind == "removal":
                content = _remove(patch, region, pixels, rng)
            else:
                content = resynthesise(patch, rng.uniform(1.2, 3), rng)
        return _laid_over(pixels, box, content, region, pick(rng, (0, 0, 2, 5)))
