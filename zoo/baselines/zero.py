"""ZERO, the JPEG grid test of Nikoukhah, Anger, Colom, Morel and Grompone von Gioi (IPOL, 2021).

A block on the grid of a JPEG compression has more zero coefficients than its neighbours, so each pixel can vote
for a grid. An area is forged if it votes for another grid than the picture's, or has lost that grid, with a
majority that chance would not give once.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import Page
from ..prediction import Finding, Prediction, score_of
from .training_free import TrainingFree

_WAVES = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T.copy()
_ONE = np.ones(1, np.float32)
_NO_VOTE = 64
_STRIP = 128
_MOST_FINDINGS = 20
_REACH = 9  # between voters of one area


def _strip_votes(grey: np.ndarray) -> np.ndarray:
    """For a strip that starts on a multiple of 8. Its outer 7 pixels are not valid."""
    zeros = np.zeros(grey.shape, np.uint8)
    for v, wave in enumerate(_WAVES):
        rows = cv2.sepFilter2D(grey, cv2.CV_32F, wave, _ONE, anchor=(0, 0))
        for u in range(v == 0, 8):
            zeros += np.abs(cv2.filter2D(rows, -1, _WAVES[u, :, None], anchor=(0, 0))) < 0.5
    # A block that is constant along rows or columns has zeros on any grid.
    for axis, shape in ((0, (7, 8)), (1, (8, 7))):
        changes = (grey != np.roll(grey, -1, axis)).view(np.uint8)
        constant = cv2.dilate(changes, np.ones(shape, np.uint8), anchor=(0, 0)) == 0
        zeros[constant] = 0
    down, across = np.ogrid[: grey.shape[0], : grey.shape[1]]
    grids, counts = (down % 8 * 8 + across % 8).astype(np.uint16), zeros.astype(np.uint16) << 6
    last, first = (cv2.dilate(counts | g, np.ones((8, 8), np.uint8), anchor=(7, 7)) for g in (grids, 63 - grids))
    unique = (last & 63 == 63 - (first & 63)) & (last >= 64)
    return np.where(unique, last & 63, _NO_VOTE).astype(np.uint8)


def grid_votes(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's grid, as 8 * row + column of its origin, or 64 where there is a tie."""
    grey = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY)
    votes = np.full(grey.shape, _NO_VOTE, np.uint8)
    for top in range(0, grey.shape[0] - 14, _STRIP):
        strip = _strip_votes(grey[top : top + _STRIP + 14])[7:-7, 7:-7]
        votes[top + 7 : top + 7 + len(strip), 7:-7] = strip
    # Clipping a colour to black or white spoils the zeros of its block.
    clipped = cv2.inRange(np.ascontiguousarray(pixels), (1, 1, 1), (254, 254, 254)) == 0
    votes[cv2.dilate(clipped.view(np.uint8), np.ones((15, 15), np.uint8)) > 0] = _NO_VOTE
    return votes


def _log_false_alarms(voters: int, area: int, pixels: int) -> float:
    """The log10 of how many such majorities chance gives in a picture. One vote in 64 counts as independent."""
    from scipy.special import bdtrc

    tail = bdtrc(voters // 64 - 1, -(-area // 64), 1 / 64) if voters >= 64 else 1
    return float(2 * np.log10(64.0 * pixels) + np.log10(max(tail, 1e-300)))


def _areas(voters: np.ndarray) -> Iterator[tuple[tuple[int, int, int, int], np.ndarray, float]]:
    """The box, mask and surprise of each group of voters that is beyond chance."""
    least = 64 * 2 * np.log10(64.0 * voters.size) / np.log10(64)
    if np.count_nonzero(voters) < least:
        return
    near = cv2.dilate(voters.view(np.uint8), np.ones((_REACH, _REACH), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(near)
    counts = np.bincount(labels[voters], minlength=len(stats)).tolist()
    for label in np.flatnonzero(np.greater_equal(counts, least)):
        left, top, width, height = stats[label, :4].tolist()
        inner = (width - _REACH + 1) * (height - _REACH + 1)
        if (surprise := -_log_false_alarms(counts[label], max(inner, counts[label]), voters.size)) > 0:
            mask = labels[top : top + height, left : left + width] == label
            yield (left, top, left + width, top + height), mask, surprise


def find_grid_breaks(page: Page, with_foreign: bool = True) -> Prediction:
    votes = grid_votes(page.pixels)
    counts = np.bincount(votes.ravel(), minlength=_NO_VOTE)[:_NO_VOTE]
    main = int(counts.argmax()) if _log_false_alarms(int(counts.max()), votes.size, votes.size) < 0 else None
    foreign = "This area has a JPEG grid of its own."
    searches = ((votes == grid, foreign) for grid in range(_NO_VOTE) if with_foreign and grid != main and counts[grid])
    found = [(*area, text) for voters, text in searches for area in _areas(voters)]
    # A file's own compression covers all of it, so only an earlier grid can be missing.
    if main is not None and (page.table is None or page.table.max() <= 2 or main != 8 * page.grid[0] + page.grid[1]):
        # A very fine compression shows only where there was no grid before it.
        fresh = (grid_votes(compress(page.pixels, 99, 0).pixels) == 0) & (votes != main)
        found += [(*area, "This area lacks the picture's JPEG grid.") for area in _areas(fresh)]
    heatmap, findings = np.zeros(page.shape, np.float32), []
    for (left, top, right, bottom), mask, surprise, text in sorted(found, key=lambda area: area[2]):
        score = score_of(1 + np.log1p(surprise))
        heatmap[top:bottom, left:right][mask] = score
        findings.append(Finding("jpeg-grid", text, (left, top, right, bottom), score))
    return Prediction(float(heatmap.max()), heatmap, findings=findings[::-1][:_MOST_FINDINGS])


class Zero(TrainingFree):
    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [find_grid_breaks(page) for page in pages]
