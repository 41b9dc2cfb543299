"""The whole search of one page, and what it shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...datamodules.images.page import Page
from ..prediction import Finding, score_of
from .direction import with_direction
from .outlines import outline
from .pairs import Pair
from .rulings import find_rulings
from .shifted import find_shifted
from .warped import find_warped

_WEAKEST = 0.3
_SHIFTS_IN_PHOTOGRAPHS = 4.0  # tiles and windows repeat more closely than print does
_SOURCE = 0.4  # in the map: visible, but no region


@dataclass(frozen=True)
class Copies:
    pairs: list[Pair]
    strength: float
    """Of the best match, also if it is too weak to be a pair. Above 1 it is beyond chance."""
    repeats_are_natural: bool


def find_copies(page: Page, subject: str) -> Copies:
    grey = cv2.cvtColor(np.ascontiguousarray(page.pixels), cv2.COLOR_RGB2GRAY)
    ruled = find_rulings(grey) if subject == "documents" else np.zeros(grey.shape, bool)
    shifted = find_shifted(grey, ruled, _WEAKEST)
    matches = shifted.matches
    if subject == "photos":
        matches = [replace(match, strength=match.strength / _SHIFTS_IN_PHOTOGRAPHS) for match in matches]
        matches += [] if shifted.repeats_are_natural else find_warped(grey, _WEAKEST)
    strength = max((match.strength for match in matches), default=0)
    # Beside a sure clone, a much weaker match in a photograph is more often one of its own patterns.
    least = max(1, min(strength / 5, 3)) if subject == "photos" else 1
    pairs = outline(grey, ruled, [match for match in matches if match.strength > least])
    return Copies([with_direction(page, grey, pair, subject) for pair in pairs], strength, shifted.repeats_are_natural)


def paint(heatmap: np.ndarray, pair: Pair) -> None:
    """Both areas are suspect unless it is known which is the source."""
    score = score_of(pair.strength)
    for area, value in ((pair.one, score), (pair.other, _SOURCE if pair.directed else 0.25 + score / 2)):
        np.maximum(heatmap[area.window], area.mask * np.float32(value), out=heatmap[area.window])


def findings_of(pairs: Sequence[Pair]) -> list[Finding]:
    findings = []
    for pair in pairs:
        change = f", and was {pair.change}" if pair.change else ""
        text = (
            f"This area is a copy of another in the same picture{change}."
            if pair.directed
            else f"One of these two areas is a copy of the other{change}."
        )
        findings.append(Finding("copy", text, pair.one.box, score_of(pair.strength), pair.other.box))
    return findings
