"""Forging in memory."""

from collections.abc import Callable

import numpy as np

from ..samples import Example
from .forger import Forger
from .history import History


class Draft:
    """A picture with one history, from which a forgery and its authentic twin are both saved."""

    def __init__(self, forger: Forger, pixels: np.ndarray, rng: np.random.Generator) -> None:
        self.forger, self.rng, self.history = forger, rng, History.draw(rng)
        self.pixels = self.history.received(pixels)

    def authentic(self) -> Example:
        return Example.authentic(self.history.saved(self.pixels))

    def forged(self, donor: Callable[[], np.ndarray]) -> Example | None:
        kind = self.forger.quick_kind(self.rng)
        if (edit := self.forger.edit(self.pixels, kind, self.rng, donor)) is None:
            return None
        return Example(self.history.saved(edit[0]), True, edit[1], kind=kind)
