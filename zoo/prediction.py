"""What a detector says of one page."""

import functools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import cv2
import numpy as np

from ..datamodules.images.page import Box

PIXEL_THRESHOLD = 0.5
JUST_BELOW = 0.49  # still below it as a byte
MAX_REGIONS = 100


@dataclass(frozen=True)
class Region:
    box: Box
    area: int
    score: float
    """The mean of the map over the region."""


@dataclass(frozen=True)
class Finding:
    """One piece of evidence that a person can check."""

    kind: str
    text: str
    """A plain sentence."""
    box: Box
    score: float
    source: Box | None = None
    """Where a copy came from."""


@dataclass(frozen=True, eq=False)
class Prediction:
    score: float
    """In [0, 1]; higher is more suspect."""
    heatmap: np.ndarray | None = None
    """(H, W) float32 in [0, 1] at the upright page's size, or None if the method has no map."""
    threshold: float = 0.5
    details: dict[str, Any] = field(default_factory=dict)
    """The method's own evidence, as JSON values."""
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    """Sentences that a person may want to know, and that never decide the verdict."""
    obstacle: str | None = None
    """Why the page cannot be judged, as a sentence. Such a page is never flagged."""

    @property
    def forged(self) -> bool:
        return self.obstacle is None and self.score > self.threshold

    @property
    def verdict(self) -> Literal["forged", "no evidence", "cannot judge"]:
        return "cannot judge" if self.obstacle else "forged" if self.forged else "no evidence"

    @property
    def close(self) -> bool:
        """Whether a page that is not flagged has at least half the odds that would flag it."""
        odds_suffice = 2 * self.score * (1 - self.threshold) > self.threshold * (1 - self.score)
        return self.verdict == "no evidence" and odds_suffice

    @functools.cached_property
    def regions(self) -> list[Region]:
        """The connected areas of the map above 0.5, largest first, at most MAX_REGIONS."""
        if self.heatmap is None:
            return []
        _, labels, stats, _ = cv2.connectedComponentsWithStats((self.heatmap > PIXEL_THRESHOLD).view(np.uint8))
        regions = []
        for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_REGIONS]:
            left, top, width, height, area = map(int, stats[label])
            inside = np.s_[top : top + height, left : left + width]
            score = float(self.heatmap[inside][labels[inside] == label].mean())
            regions.append(Region((left, top, left + width, top + height), area, score))
        return regions

    def to(self, *_: Any, **__: Any) -> "Prediction":
        """It holds no tensors. Without this, `Trainer.predict` would take it apart in search of some."""
        return self

    def summary(self) -> dict[str, Any]:
        """All but the map, as JSON values."""
        verdict = {"score": self.score, "threshold": self.threshold, "forged": self.forged, "verdict": self.verdict}
        findings, regions = ([asdict(part) for part in parts] for parts in (self.findings, self.regions))
        extras = {"reason": self.obstacle, "findings": findings, "notes": list(self.notes), "details": self.details}
        return verdict | {"regions": regions} | {name: value for name, value in extras.items() if value}

    def heatmap_png(self) -> bytes | None:
        """The map in 8 bits, at full size."""
        if self.heatmap is None:
            return None
        return cv2.imencode(".png", cv2.convertScaleAbs(self.heatmap, alpha=255))[1].tobytes()


def peak_score(heatmap: np.ndarray) -> float:
    """A page score for methods that give only a map: its highest mean over a cell of 8 by 8 pixels."""
    height, width = (max(side // 8, 1) for side in heatmap.shape)
    cells = cv2.resize(heatmap[: 8 * height, : 8 * width], (width, height), interpolation=cv2.INTER_AREA)
    return min(float(cells.max()), 1.0)


def score_of(strength: float) -> float:
    """A score from evidence that is stated as a multiple of what chance reaches. 1 gives 0.5."""
    return float(strength**3 / (1 + strength**3))
