"""Copies that were only moved.

Two printings of one glyph differ by the noise of paper and ink, and a copy does not. The page itself says how
much that is: its blank paper gives the one noise, and its likeliest twins give the other.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .likeness import (
    component_at,
    cosine_waves,
    detail_of,
    energy_and_difference,
    evidence,
    grown,
    local_mean,
    softened,
)
from .pairs import Match, Patch

_HALF, _SIDE = 6, 13  # of the patch that describes a point
_REACH = 48  # of the window in which a lead is checked
_LEAST_OFFSET = 10
_NOISY_PAPER, _FLAT = 0.2, 0.01
_CHANCE_WITH_NOISE, _CHANCE_WITHOUT = 280.0, 500.0
"""The evidence that authentic pages reach, by their paper."""
_CLEAN_PRINT, _CHANCE_IN_CLEAN_PRINT = 50.0, 400.0
_LEADS = 200

_WAVES = cosine_waves(_SIDE)
_LOWEST = sorted(np.ndindex(_SIDE, _SIDE), key=lambda wave: np.hypot(*wave))[1:65]
_BASIS = np.stack([np.outer(_WAVES[u], _WAVES[v]).ravel() for u, v in _LOWEST], 1)

Lead = tuple[int, int, int, int]
"""Row and column of a point, and the steps down and across to its twin."""
Checked = tuple[float, Patch, Lead]
"""The evidence for a lead, and the area that gave it."""


@dataclass(frozen=True)
class Shifted:
    matches: list[Match]
    repeats_are_natural: bool


def _peaks(values: np.ndarray, allowed: np.ndarray, side: int, most: int) -> np.ndarray:
    """(N, 2) rows and columns. A copy has the same peaks as its source."""
    found = (values >= cv2.dilate(values, np.ones((side, side), np.uint8))) & allowed
    found[:_HALF] = found[-_HALF:] = found[:, :_HALF] = found[:, -_HALF:] = False
    places = np.flatnonzero(found)
    if len(places) > most:
        places = places[np.argpartition(-values.ravel()[places], most)[:most]]
    return np.stack(np.divmod(places, values.shape[1]), 1)


def _patches(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    return sliding_window_view(values, (_SIDE, _SIDE))[points[:, 0] - _HALF, points[:, 1] - _HALF]


def _off_lines(detail: np.ndarray, points: np.ndarray) -> np.ndarray:
    patches = _patches(detail, points)
    down, across = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1], patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
    xx, yy, xy = (np.einsum("nij,nij->n", *two) for two in ((across, across), (down, down), (across, down)))
    return points[xx * yy - xy * xy > 0.08 * (xx + yy) ** 2]


def _twins(grey: np.ndarray, values: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A lead from each point to the likest of those about as bright, and their share of unexplained energy."""
    points = points[np.argsort(_patches(grey, points).sum((1, 2)), kind="stable")]
    patches = _patches(values, points).reshape(len(points), _SIDE * _SIDE)
    codes = patches @ _BASIS
    codes /= np.linalg.norm(codes, axis=1, keepdims=True) + 1e-6
    nearest, chunk, band = np.zeros(len(points), int), 256, 1500
    for start in range(0, len(points), chunk):
        first = max(start - band, 0)
        likeness = codes[start : start + chunk] @ codes[first : start + chunk + band].T
        np.fill_diagonal(likeness[:, start - first :], -1)
        nearest[start : start + chunk] = first + likeness.argmax(1)
    energies = np.einsum("ni,ni->n", patches, patches)
    mismatch = 1 - 2 * np.einsum("ni,ni->n", patches, patches[nearest]) / (energies + energies[nearest] + 1e-6)
    steps = points[nearest] - points
    upward = (steps @ (grey.shape[1], 1) < 0)[:, None]
    leads = np.c_[np.where(upward, points[nearest], points), np.where(upward, -steps, steps)]
    apart = np.abs(steps).max(1) >= _LEAST_OFFSET
    return leads[apart], mismatch[apart].clip(min=0)


def _likeliest(leads: np.ndarray, weights: np.ndarray) -> list[Lead]:
    """Leads of one neighbourhood with the same steps vote together, and their best speaks for them."""
    order = np.argsort(-weights, kind="stable")
    keys = (leads[order] // (128, 128, 1, 1)) @ (1 << 52, 1 << 40, 1 << 20, 1)
    _, best, group = np.unique(keys, return_index=True, return_inverse=True)
    chosen = best[np.argsort(-np.bincount(group, weights[order] ** 2), kind="stable")[:_LEADS]]
    return [tuple(lead) for lead in leads[order][chosen].tolist()]


class _Sheet:
    """One page's detail and its two noises."""

    def __init__(self, grey: np.ndarray, ruled: np.ndarray) -> None:
        self.grey, self.detail = grey, detail_of(grey)
        self.energy = local_mean(self.detail * self.detail)
        sample = np.s_[3::7, 3::7]
        paper = self.energy[sample][grey[sample] >= 0.8 * np.median(grey[sample])]
        quietest, self.paper_noise = np.quantile(paper, (0.1, 0.35)).tolist()
        # JPEG's ripples around dense digital text pass for noise, but leave the margins flat.
        self.noisy = self.paper_noise > _NOISY_PAPER and quietest > _FLAT
        self.ink_mismatch = 0.06
        self.usable = ~(self._cut_out() | ruled)

    def _cut_out(self) -> np.ndarray:
        """Around the black on which a page was cut out or straightened. The steps of its edge repeat exactly."""
        dark = cv2.resize((self.grey < 24).view(np.uint8), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST)
        _, labels = cv2.connectedComponents(np.pad(dark, 1, constant_values=1))
        outside = grown(np.ascontiguousarray((labels == 1)[1:-1, 1:-1]), 5).view(np.uint8)
        return cv2.resize(outside, self.grey.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)

    def leads(self) -> list[Lead]:
        ink = self.energy > max(8 * self.paper_noise, 25)
        points = _peaks(-softened(self.detail), ink & self.usable, 5, max(self.grey.size // 400, 20_000))
        leads, mismatch = _twins(self.grey, self.detail, _off_lines(self.detail, points))
        if len(leads):
            self.ink_mismatch = min(float(np.quantile(mismatch, 0.1)), self.ink_mismatch)
        found = _likeliest(leads, 1 / (mismatch + 0.15 * self.ink_mismatch + 1e-4))

        grain = cv2.divide(self.detail, cv2.sqrt(self.energy + np.float32(0.1 + 0.3 * self.paper_noise)))
        paper = ~ink & (self.energy > 0.15) & self.usable
        leads, mismatch = _twins(self.grey, grain, _peaks(softened(grain), paper, 7, max(self.grey.size // 250, 6000)))
        off_grid = (leads[:, 2:] % 8).any(1)  # nearly blank JPEG blocks repeat
        return found + _likeliest(leads[off_grid], 1 / (mismatch[off_grid] + 0.1))

    def check(self, lead: Lead) -> Checked | None:
        (y, x, down, across), (height, width) = lead, self.grey.shape
        top, bottom = max(y - _REACH, 0), min(y + _REACH, height - down)
        left, right = max(x - _REACH, 0, -across), min(x + _REACH, width, width - across)
        here, there = np.s_[top:bottom, left:right], np.s_[top + down : bottom + down, left + across : right + across]
        one, other = softened(self.detail[here]), softened(self.detail[there])
        energy, difference = energy_and_difference(one, other)
        natural = np.minimum(energy, 0.7 * self.paper_noise + 0.6 * self.ink_mismatch * energy)
        alike = (difference < 0.45 * natural) & (energy > 0.3) & self.usable[here] & self.usable[there]
        area = component_at(alike, x - left, y - top)
        if np.count_nonzero(area) < _SIDE * _SIDE // 4:
            return None
        return evidence((one + other) / 2, difference, natural, area), Patch.around(area, left, top), lead


def _chance(sheet: _Sheet, checked: list[Checked], least: float) -> float:
    """A forger makes a few copies. Where many more are as good, the page repeats by its nature."""
    return max(least, 5 * _next_best(checked, 80 if sheet.noisy else 8))


def _next_best(checked: list[Checked], few: int) -> float:
    """The evidence for the best offset after the first `few`."""
    by_offset = {lead[2:]: amount for amount, _, lead in sorted(checked, key=lambda found: found[0])}
    return sorted(by_offset.values())[-1 - few] if len(by_offset) > few else 0


def find_shifted(grey: np.ndarray, ruled: np.ndarray, least_strength: float) -> Shifted:
    if min(grey.shape) <= 2 * _SIDE:
        return Shifted([], False)
    sheet = _Sheet(grey, ruled)
    checked = [found for lead in sheet.leads() if (found := sheet.check(lead))]
    least = _CHANCE_WITH_NOISE if sheet.noisy else _CHANCE_WITHOUT
    natural = (sheet.ink_mismatch < 0.02 and not sheet.noisy) or _chance(sheet, checked, least) > 4 * least
    if not natural and _next_best(checked, 8) > _CLEAN_PRINT:
        # In clean print, two glyphs that fall alike on the pixels are far closer than its usual twins.
        sheet.ink_mismatch *= 0.2
        checked = [found for *_, lead in checked if (found := sheet.check(lead))]
        least = max(least, _CHANCE_IN_CLEAN_PRINT)
    chance, matches = _chance(sheet, checked, least) * (3 if natural else 1), []
    for amount, core, (_, _, down, across) in checked:
        # JPEG gives the same errors to like blocks, and so makes them more alike than they were.
        strength = amount / chance / (4 if down % 8 == across % 8 == 0 else 1)
        if strength > least_strength:
            matches.append(Match(core, np.array([[1.0, 0, across], [0, 1, down]]), strength))
    return Shifted(matches, natural)
