"""From several kinds of evidence to one score, one map and the reasons."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..copy_move.pairs import Pair
from ..copy_move.search import Copies, findings_of, paint
from ..prediction import JUST_BELOW, Finding, Prediction, score_of
from .networks import Reading
from .panels import Panel

_MOST_TRACES = 10
_CLEAR_LEAD = 0.15
_NO_PLACE = "The page has traces of editing, but they are too faint to outline."
_TRACES = {
    "documents": "The grain and compression traces here do not fit the rest of the page.",
    "photos": "This area looks pasted in or painted over: its edges and grain do not fit the rest.",
}


def _lead(heatmap: np.ndarray, pair: Pair) -> float:
    """How much more the networks suspect the first of a pair than the second."""
    one, other = (
        float(heatmap[area.window][area.mask].sum()) / max(area.mask.sum(), 1) for area in (pair.one, pair.other)
    )
    return one - other


def weigh(
    shape: tuple[int, int],
    subject: str,
    panel: Panel,
    reading: Reading | None,
    copies: Copies | None,
    checks: Mapping[str, Prediction],
) -> Prediction:
    """Each kind of evidence has its own threshold at a score of 0.5, so the strongest one speaks for the page."""
    scores = {name: found.score for name, found in checks.items()}
    heatmap, findings = np.zeros(shape, np.float32), [one for found in checks.values() for one in found.findings]
    pairs = copies.pairs if copies else []
    if reading:
        scores["traces"] = score = 1 / (1 + math.exp(panel.flag - reading.margin))
        # A clone explains a faint suspicion, and is outlined far better.
        if reading.margin > (panel.flag if pairs and subject == "photos" else panel.draw):
            heatmap = reading.heatmap.copy()
            regions = Prediction(score, reading.heatmap).regions[:_MOST_TRACES]
            findings += [Finding("traces", _TRACES[subject], one.box, min(one.score, score)) for one in regions]
            if score > 0.5 and not regions:
                findings.append(Finding("traces", _NO_PLACE, (0, 0, shape[1], shape[0]), score))
        else:
            heatmap = reading.heatmap * np.float32(JUST_BELOW)  # no regions, but the same order
    if copies:
        scores["copies"] = score_of(copies.strength)
    for pair in pairs:
        # The networks for photographs go by seams, which the pair has weighed already.
        lead = _lead(reading.heatmap, pair) if reading and subject == "documents" else 0
        shown = replace(pair if lead > 0 else pair.swapped(), directed=True) if abs(lead) > _CLEAR_LEAD else pair
        paint(heatmap, shown)
        findings += findings_of([shown])
    for found in checks.values():
        if found.findings and found.heatmap is not None:
            np.maximum(heatmap, found.heatmap, out=heatmap)
    findings.sort(key=lambda finding: -finding.score)
    details = {"kind": subject, "evidence": scores}
    return Prediction(max(scores.values(), default=0.0), heatmap, details=details, findings=findings)
