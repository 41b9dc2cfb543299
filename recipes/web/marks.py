"""The few places on a page that a person should look at."""

import math
import re
from collections.abc import Sequence

import numpy as np

from ...datamodules.images.page import Box
from ...zoo.prediction import Finding, Prediction

MOST_MARKS = 12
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


def _repeats(finding: Finding, kept: Finding) -> bool:
    """Whether it says the same of much the same place, as overlapping tiles do."""
    if (finding.kind, finding.text, finding.source) != (kept.kind, kept.text, kept.source):
        return False
    one, other = finding.box, kept.box
    shared = max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])
    return _area(shared) > 0.2 * min(_area(one), _area(other))


def findings_of(found: Prediction) -> list[Finding]:
    """Strongest first. A detector that gives only a map is taken at its regions."""
    findings = found.findings or [
        Finding("region", "The pixels here look edited.", region.box, region.score) for region in found.regions
    ]
    return sorted(findings, key=lambda finding: -finding.score)


def distinct(findings: Sequence[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    for finding in findings:
        if not any(_repeats(finding, other) for other in kept[: 10 * MOST_MARKS]):
            kept.append(finding)
    return kept


def covered_share(findings: Sequence[Finding], shape: tuple[int, int]) -> float:
    cells = np.zeros((100, 100), bool)
    for finding in findings:
        left, top, right, bottom = np.rint(np.divide(finding.box, shape[::-1] * 2).clip(0, 1) * 100).astype(int)
        cells[top:bottom, left:right] = True
    return float(cells.mean())


def title(finding: Finding) -> str:
    return _TITLES.get(finding.kind) or finding.kind.replace("-", " ").capitalize()


def split_at_quotations(text: str) -> list[str]:
    """Every second part is a quotation from the file."""
    return _QUOTATION.split(text)


def surroundings(box: Box, shape: tuple[int, int], aspect: float = 2.5) -> Box:
    """A close-up's frame: the box with some margin, kept on the page as far as it fits there."""
    height = math.ceil(max(1.25 * (box[3] - box[1]), 1.25 * (box[2] - box[0]) / aspect, 40))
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
