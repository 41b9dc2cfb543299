"""Whether a page is a document or a photograph."""

import cv2
import numpy as np

from ..datamodules.common.errors import unknown

_THUMBNAIL_PIXELS = 600 * 800
_CELL = 24
_MOST_IN_PHOTOGRAPHS, _LIKELY_PAPER = 0.32, 0.5


def _cells(values: np.ndarray) -> np.ndarray:
    rows, columns = (side // _CELL for side in values.shape)
    return cv2.resize(values[: rows * _CELL, : columns * _CELL], (columns, rows), interpolation=cv2.INTER_AREA)


def _is_bare_paper(pixels: np.ndarray) -> bool:
    """Mostly one light tone, and nowhere colourful: a sheet with only a heading or a signature."""
    sample = cv2.resize(np.ascontiguousarray(pixels), (96, 96), interpolation=cv2.INTER_NEAREST).reshape(-1, 3)
    light = sample.mean(1)
    paper = np.median(light)
    return bool(paper > 120 and np.mean(abs(light - paper) < 15) > 0.65 and np.mean(np.ptp(sample, axis=1) > 45) < 0.01)


def document_likeness(pixels: np.ndarray) -> float:
    """From 0 to 1. Print is thin marks, all darker or all lighter than the plain ground on which they stand."""
    grey = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)
    step = max(round((grey.size / _THUMBNAIL_PIXELS) ** 0.5), 1)
    if min(grey.shape) < step * _CELL:
        return 1.0
    grey = cv2.resize(grey, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    ground = cv2.medianBlur(grey, 31)
    marks = grey.astype(np.float32) - ground
    darker, lighter = (_cells(np.maximum(side, 0) ** 2) for side in (-marks, marks))
    contrast = darker + lighter
    plain = _cells(
        (np.abs(marks) < 0.2 * np.sqrt(cv2.blur(marks * marks, (_CELL, _CELL)).clip(min=0))).astype(np.float32)
    )
    level = _cells(cv2.morphologyEx(ground, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8)).astype(np.float32))
    marked = contrast > 60
    printed = marked & (np.abs(darker - lighter) > 0.75 * contrast) & (plain > 0.3) & (level < 0.35 * np.sqrt(contrast))
    # Large letters fill whole cells and dim ones mark none, so the page is also judged as one.
    one_sided = abs(darker.sum() - lighter.sum()) / (contrast.sum() + 1)
    even_ground = np.mean(np.abs(ground[::8, ::8] - np.median(ground[::8, ::8])) < 30)
    likeness = float(0.7 * (printed.sum() + 1) / (marked.sum() + 1) + 0.3 * one_sided * even_ground)
    is_paper = one_sided * even_ground > 0.85 or _is_bare_paper(pixels)
    return max(likeness, _LIKELY_PAPER) if is_paper else likeness


def check_kind(kind: str) -> str:
    if kind not in (kinds := ("any", "documents", "photos")):
        raise unknown("kind", kind, kinds)
    return kind


def subject_of(pixels: np.ndarray, kind: str = "any") -> str:
    """`documents` or `photos`: the kind that the user stated, or else the likelier."""
    if kind != "any":
        return kind
    return "documents" if document_likeness(pixels) > _MOST_IN_PHOTOGRAPHS else "photos"
