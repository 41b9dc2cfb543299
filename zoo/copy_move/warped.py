"""Copies that were turned, scaled, skewed or mirrored.

Matching SIFT points suggest a transform. It is then fitted to the pixels, and believed only where their fine
detail agrees, which that of two like things does not.
"""

import cv2
import numpy as np

from .likeness import component_at, detail_of, energy_and_difference, evidence, grown, local_mean, softened
from .pairs import Match, Patch, twin_view, widened

_MOST_PIXELS = 700_000
_POINTS, _PAIRS, _TRIALS = 5000, 600, 60
_LEAST_DISTANCE = 12
_MOST_MISMATCH = 0.15
_CHANCE = 480.0
"""The evidence that authentic photographs reach."""


def _rotations(degrees: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)


def _suggestions(grey: np.ndarray) -> list[tuple[np.ndarray, float, np.ndarray]]:
    """Points (x, y) with their sizes and transforms, the best supported first."""
    from scipy.spatial import KDTree

    sift = cv2.SIFT.create(_POINTS, 3, 0.004, 10, 1.6, True)
    points, codes = sift.detectAndCompute(grey, None)
    if len(points) < 4:
        return []
    places, sizes, angles = (np.array([getattr(point, name) for point in points]) for name in ("pt", "size", "angle"))
    codes = np.sqrt(codes / (codes.sum(1, keepdims=True) + 1e-6))
    mirrored = codes.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)
    near = KDTree(places).query_pairs(_LEAST_DISTANCE, output_type="ndarray")
    rows, found = np.arange(len(points)), []
    for mirror, others in ((1, codes), (-1, mirrored)):
        likeness = codes @ others.T
        likeness[rows, rows] = likeness[near[:, 0], near[:, 1]] = likeness[near[:, 1], near[:, 0]] = 0
        best = likeness.argmax(1)
        distance = 1.001 - likeness[rows, best]
        likeness[rows, best] = 0
        found.append(np.c_[rows, best, np.full(len(rows), mirror), distance / (1.001 - likeness.max(1))])
    table = np.concatenate(found)
    table = table[np.argsort(table[:, 3], kind="stable")[: 2 * _PAIRS]]
    small_first = sizes[table[:, 0].astype(int)] <= sizes[table[:, 1].astype(int)]
    table[:, :2] = np.where(small_first[:, None], table[:, :2], table[:, 1::-1])
    table = table[np.unique(table[:, :3], axis=0, return_index=True)[1]]
    table = table[sizes[table[:, 1].astype(int)] < 2.5 * sizes[table[:, 0].astype(int)]]
    (one, other, mirrors), ratios = table[:, :3].astype(int).T, table[:, 3]
    flips = np.c_[np.ones(len(table)), mirrors][:, None]
    linear = (_rotations(angles[other]) * flips) @ _rotations(-angles[one]) * (sizes[other] / sizes[one])[:, None, None]

    # A pair supports another if that one's transform nearly carries it, in either direction.
    starts, ends = np.r_[places[one], places[other]], np.r_[places[other], places[one]]
    steps = starts[None] - places[one][:, None]
    misses = np.linalg.norm(steps @ linear.transpose(0, 2, 1) + places[other][:, None] - ends[None], axis=2)
    lengths = np.linalg.norm(steps, axis=2)
    supports = (misses < 2 + 0.2 * lengths) & (lengths < 60) & (mirrors[:, None] == np.tile(mirrors, 2))
    suggestions = []
    for n in np.argsort(-(supports @ np.tile(1 - ratios, 2) + 2 * (1 - ratios)), kind="stable"):
        suggestions.append((places[one[n]], sizes[one[n]], np.c_[linear[n], places[other[n]] - linear[n] @ starts[n]]))
    return suggestions


def _refitted(grey: np.ndarray, transform: np.ndarray, area: Patch) -> np.ndarray:
    """A few Gauss-Newton steps towards the affine transform under which the area and its twin differ least."""
    left, top, _, _ = box = widened(area.box, 3, grey.shape)
    rows, columns = np.nonzero(area.mask)
    every = len(rows) // 4000 + 1
    rows, columns = rows[::every] + area.top - top, columns[::every] + area.left - left
    centre = np.array([columns.mean(), rows.mean()])
    arms = np.c_[columns - centre[0], rows - centre[1], np.ones(len(rows))]
    one = softened(grey[top : box[3], left : box[2]])
    for _ in range(5):
        other = softened(twin_view(grey, transform, box)[0])
        errors = (one - other)[rows, columns]
        errors -= np.median(errors)
        slopes = [cv2.Sobel(one + other, -1, x, 1 - x, ksize=1, scale=0.25)[rows, columns, None] for x in (1, 0)]
        design = np.c_[slopes[0] * arms, slopes[1] * arms]
        weighted = design.T / (1 + (errors / (2 * np.abs(errors).mean() + 1e-3)) ** 2)
        step = np.linalg.solve(weighted @ design + 10 * np.eye(6), weighted @ errors).reshape(2, 3).clip(-2, 2)
        step[:, :2] = step[:, :2].clip(-0.15, 0.15)
        step[:, 2] -= step[:, :2] @ (centre + np.array([left, top]))
        transform = transform + transform[:, :2] @ step
    return transform


def _plausible(transform: np.ndarray) -> bool:
    most, least = np.linalg.svd(transform[:, :2], compute_uv=False)
    return least > 0.4 and most < min(3, 1.7 * least)


def _check(grey: np.ndarray, place: np.ndarray, size: float, transform: np.ndarray) -> Match | None:
    """Fit, see what agrees, and fit to that, for as long as it grows."""
    x, y = place.round().astype(int).clip(0, np.subtract(grey.shape[::-1], 1)).tolist()
    left, top, right, bottom = widened((x, y, x + 1, y + 1), int(np.clip(2.5 * size, 8, 24)), grey.shape)
    area, best = Patch(left, top, np.ones((bottom - top, right - left), bool)), None
    size_before = 0
    for _ in range(6):
        if not _plausible(transform := _refitted(grey, transform, area)):
            break
        left, top, right, bottom = box = widened(area.box, 12 + max(area.mask.shape) // 2, grey.shape)
        (twin, inside), own = twin_view(grey, transform, box), grey[top:bottom, left:right]
        one, other = softened(detail_of(own)), softened(detail_of(twin))
        energy, difference = energy_and_difference(one, other)
        rows, columns = np.ogrid[top:bottom, left:right]
        moves = (a * columns + b * rows + c for a, b, c in transform - np.eye(2, 3))
        alike = (difference < _MOST_MISMATCH * energy) & inside & (np.hypot(*moves) > _LEAST_DISTANCE)
        alike &= component_at(grown(alike, 2), x - left, y - top, 8)
        if np.count_nonzero(alike) < 60:
            break
        area = Patch.around(alike, left, top)
        # Two windows of one house agree in their strong edges, but not in faint texture or in brightness.
        natural = np.minimum(_MOST_MISMATCH * energy, 3 + 0.02 * energy)
        unlike_light = np.sqrt(1 + np.mean(local_mean(own - twin)[alike] ** 2) / 9)
        strength = evidence((one + other) / 2, difference, natural, alike) / float(unlike_light) / _CHANCE
        grew, size_before = alike.sum() > 1.15 * size_before, alike.sum()
        if best is None or strength > best.strength:
            best = Match(area, transform, strength)
        if not grew:
            break
    return best


def _enlarged(match: Match, factor: int) -> Match:
    core, linear, half = match.core, match.transform[:, :2], np.full(2, (factor - 1) / 2)
    patch = Patch(core.left * factor, core.top * factor, core.mask.repeat(factor, 0).repeat(factor, 1))
    return Match(patch, np.c_[linear, factor * match.transform[:, 2] + half - linear @ half], match.strength)


def find_warped(grey: np.ndarray, least_strength: float) -> list[Match]:
    factor = max(round(np.sqrt(grey.size / _MOST_PIXELS) + 0.25), 1)
    height, width = (side // factor for side in grey.shape)
    if min(height, width) < 32:
        return []
    small = cv2.resize(grey[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)
    values, trials = small.astype(np.float32), 0
    found: list[Match] = []
    for place, size, transform in _suggestions(small):
        ends = [end.round().astype(int) for end in (place, transform @ (*place, 1))]
        if any(match.core.holds(*end) for match in found if match.strength > 1 for end in ends):
            continue
        if match := _check(values, place, size, transform):
            found.append(match)
        if (trials := trials + 1) == _TRIALS:
            break
    return [_enlarged(match, factor) for match in found if match.strength > least_strength]
