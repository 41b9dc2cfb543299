"""The few places on a page that a person should look at."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...datamodules.images.page import Box
from ...zoo.prediction import Finding, Prediction

MOST_MARKS, _CELLS = 12, 400
_TITLES = {
    "copy": "Copied part",
    "jpeg-grid": "Break in the JPEG grid",
    "region": "Suspect region",
    "revised": "Changed in a later revision",
    "smooth": "Unusually smooth area",
    "tile": "Suspect area",
    "traces": "Traces of an edit",
}
_QUOTATION = re.compile(r'(“.*?”|".*?")')


def _area(box: Box) -> int:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


@dataclass
class Mark:
    """One place, with all that was found there."""

    box: Box
    findings: list[Finding] = field(default_factory=list)
    """Strongest first. What overlapping tiles repeat is there once."""
    sources: list[Box] = field(default_factory=list)

    def _says(self, finding: Finding) -> bool:
        return any((finding.kind, finding.text) == (kept.kind, kept.text) for kept in self.findings)

    def is_place_of(self, finding: Finding) -> bool:
        one, other = finding.box, self.box
        shared = max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])
        smaller, larger = sorted(map(_area, (one, other)))
        return _area(shared) > 0.2 * (smaller if self._says(finding) and not finding.source else larger)

    def add(self, finding: Finding) -> None:
        if finding.source:
            self.box = self.box if self.sources else finding.box  # to be compared with its source
            self.sources.append(finding.source)
        if not self._says(finding):
            self.findings.append(finding)


def findings_of(found: Prediction) -> list[Finding]:
    """Strongest first. A detector that gives only a map is taken at its regions."""
    findings = found.findings or [
        Finding("region", "The pixels here look edited.", region.box, region.score) for region in found.regions
    ]
    return sorted(findings, key=lambda finding: -finding.score)


def gather(findings: Sequence[Finding]) -> list[Mark]:
    marks: list[Mark] = []
    for finding in findings:
        if not (mark := next((one for one in marks[: 10 * MOST_MARKS] if one.is_place_of(finding)), None)):
            marks.append(mark := Mark(finding.box))
        mark.add(finding)
    return marks


def coverage(findings: Sequence[Finding], shape: tuple[int, int]) -> np.ndarray:
    """A coarse, square map in [0, 1] that is highest where most findings overlap."""
    cells = np.zeros((_CELLS, _CELLS), np.float32)
    for finding in findings:
        left, top, right, bottom = np.rint(np.divide(finding.box, shape[::-1] * 2).clip(0, 1) * _CELLS).astype(int)
        cells[top:bottom, left:right] += 1
    return cells / max(float(cells.max()), 2)


def title(finding: Finding) -> str:
    return _TITLES.get(finding.kind) or finding.kind.replace("-", " ").capitalize()


def split_at_quotations(text: str) -> list[str]:
    """Every second part is a quotation from the file."""
    return _QUOTATION.split(text)


def surroundings(box: Box, shape: tuple[int, int]) -> Box:
    """A close-up's frame: the box with some margin, kept on the page as far as it fits there."""
    across, down = 1.25 * (box[2] - box[0]), 1.25 * (box[3] - box[1])
    aspect = min(max(across / max(down, 1), 1.5), 2.5)
    height = math.ceil(max(down, across / aspect, 40))
    width = round(height * aspect)

    def start(low: int, high: int, length: int, side: int) -> int:
        return (side - length) // 2 if length > side else min(max((low + high - length) // 2, 0), side - length)

    left, top = start(box[0], box[2], width, shape[1]), start(box[1], box[3], height, shape[0])
    return left, top, left + width, top + height


def link(source: Box, copy: Box) -> tuple[float, ...]:
    """The ends of a line from the edge of a source to the edge of its copy."""
    middles = np.reshape([source, copy], (2, 2, 2)).mean(1)
    way = middles[1] - middles[0]
    leaves = (np.diff(np.reshape([source, copy], (2, 2, 2)), axis=1)[:, 0] / 2 / np.maximum(abs(way), 1e-6)).min(1)
    start, end = np.minimum(leaves, 0.5)
    return tuple(np.round([*(middles[0] + start * way), *(middles[1] - end * way)], 1).tolist())
