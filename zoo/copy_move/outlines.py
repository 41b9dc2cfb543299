"""From the heart of a match to the whole of both its areas."""

import cv2
import numpy as np

from .likeness import detail_of, grown, local_mean
from .pairs import Match, Pair, Patch, twin_view, widened

_MOST_PAIRS = 24
_GAP = 8


def _filled(mask: np.ndarray) -> np.ndarray:
    """Without holes or narrow bays."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _GAP + 1,) * 2)
    closed = cv2.morphologyEx(np.pad(mask.view(np.uint8), 2 * _GAP), cv2.MORPH_CLOSE, disc)
    cv2.drawContours(closed, cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, 1, cv2.FILLED)
    return closed[2 * _GAP : -2 * _GAP, 2 * _GAP : -2 * _GAP].astype(bool)


def _joined_to(mask: np.ndarray, core: np.ndarray) -> np.ndarray:
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return (np.bincount(labels[core], minlength=count) > 0)[labels] & mask


def _extent(grey: np.ndarray, ruled: np.ndarray, match: Match) -> Patch:
    """All around the core that differs from its twin as little as the core does."""
    area = match.core
    for _ in range(6):
        left, top, right, bottom = box = widened(area.box, 24 + max(area.mask.shape) // 2, grey.shape)
        own = grey[top:bottom, left:right].astype(np.float32)
        twin, inside = twin_view(grey, match.transform, box)
        core = np.zeros(own.shape, bool)
        core[Patch(match.core.left - left, match.core.top - top, match.core.mask).window] = match.core.mask
        gaps = own - twin
        difference = local_mean((gaps - np.median(gaps[core])) ** 2, 5)
        energy = local_mean(detail_of(own) ** 2, 5)
        least, share = np.quantile(difference[core], 0.3), np.median(difference[core] / (energy[core] + 1))
        allowed = 0.3 + 2.5 * least + 2.5 * share * energy
        rows, columns = np.ogrid[top:bottom, left:right]
        moves = (a * columns + b * rows + c for a, b, c in match.transform - np.eye(2, 3))
        alike = (difference < allowed) & inside & (np.hypot(*moves) > _GAP)
        # Blank areas and rulings match anything, so they belong only between or beside what has detail.
        detailed = (energy > 0.7 * allowed) & ~ruled[top:bottom, left:right]
        telling = cv2.morphologyEx((alike & detailed).view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4)))
        alike &= _joined_to(grown(telling.view(bool) | core, _GAP // 2 + 1), core)
        found = Patch.around(grown(_filled(_joined_to(alike | core, core)), 1) & (inside | core), left, top)
        area, settled = found, found.box == area.box or min(np.abs(np.subtract(found.box, box))) > _GAP
        if settled:
            break
    return area


def _carried(area: Patch, transform: np.ndarray, shape: tuple[int, ...]) -> Patch:
    left, top, right, bottom = area.box
    corners = transform @ [[left, right, left, right], [top, top, bottom, bottom], [1, 1, 1, 1]]
    x, y, far_x, far_y = widened((*corners.min(1).astype(int).tolist(), *corners.max(1).astype(int).tolist()), 2, shape)
    local = np.c_[transform[:, :2], transform @ (left, top, 1) - (x, y)]
    return Patch.around(cv2.warpAffine(area.mask.view(np.uint8), local, (far_x - x, far_y - y), flags=0) > 0, x, y)


def outline(grey: np.ndarray, ruled: np.ndarray, matches: list[Match]) -> list[Pair]:
    """A pair for each match that an earlier one does not already cover, the strongest first."""
    pairs: list[Pair] = []
    for match in sorted(matches, key=lambda match: -match.strength):
        points = np.argwhere(match.core.mask)
        point = points[len(points) // 2, ::-1] + (match.core.left, match.core.top)
        ends = point, (match.transform @ (*point, 1)).round().astype(int)
        if all(any(area.holds(*end) for pair in pairs for area in (pair.one, pair.other)) for end in ends):
            continue
        area = _extent(grey, ruled, match)
        pairs.append(Pair(area, _carried(area, match.transform, grey.shape), match.transform, match.strength))
        if len(pairs) == _MOST_PAIRS:
            break
    return pairs
