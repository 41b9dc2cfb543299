"""The one place where a picture becomes a forgery and its twin."""

from dataclasses import dataclass

import numpy as np

from ..manifests.samples import Example
from .forger import Donor, Forger
from .history import History


class Draft:
    """A picture with one history, from which a forgery and its authentic twin are both saved."""

    def __init__(
        self, forger: Forger, pixels: np.ndarray, rng: np.random.Generator, passed_on: float | None = None
    ) -> None:
        self.forger, self.rng = forger, rng
        self.history = History.draw(rng, forger.passed_on if passed_on is None else passed_on)
        self.pixels = self.history.received(pixels)

    def authentic(self) -> Example:
        return Example.authentic(self.history.saved(self.pixels))

    def forged(self, donor: Donor, kind: str | None = None) -> Example | None:
        kind = kind or self.forger.quick_edit(self.rng)
        if (edit := self.forger.edit(self.pixels, kind, self.rng, donor)) is None:
            return None
        mask = self.history.followed(edit[1])
        return Example(self.history.saved(edit[0]), True, mask, kind=kind) if mask.any() else None


@dataclass(frozen=True)
class Forging:
    """How pages are forged on the fly."""

    forger: Forger
    variety: float = 0
    """The share of pages that are first made to look like another device's."""
    passed_on: float | None = None
    """In place of the forger's own share."""

    def excerpt(self, example: Example, side: int | None, rng: np.random.Generator) -> np.ndarray:
        side = side or max(example.page.shape)
        return self.forger.excerpt(example.page.pixels, side, rng, rng.random() < self.variety)

    def draft(self, example: Example, side: int | None, rng: np.random.Generator) -> Draft:
        return Draft(self.forger, self.excerpt(example, side, rng), rng, self.passed_on)
