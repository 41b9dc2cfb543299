"""The compressions that a picture goes through, drawn once for a forgery and its twin."""

from dataclasses import dataclass

import numpy as np

from ..jpeg import compress, encode
from ..page import Page


@dataclass(frozen=True)
class History:
    before: int | None
    """JPEG quality of the file that the forger opens; None for the source as it is."""
    after: int | None
    """JPEG quality at which the result is saved; None for PNG."""
    subsampling: int

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "History":
        return cls(
            before=int(rng.integers(60, 96)) if rng.random() < 0.75 else None,
            after=int(rng.integers(80, 101)) if rng.random() < 0.75 else None,
            subsampling=int(rng.choice([0, 2])),
        )

    def received(self, pixels: np.ndarray) -> np.ndarray:
        return compress(pixels, self.before).pixels

    def saved(self, pixels: np.ndarray) -> Page:
        return compress(pixels, self.after, self.subsampling)

    def file(self, pixels: np.ndarray) -> tuple[bytes, str]:
        """The saved file's content and suffix."""
        return encode(pixels, self.after, self.subsampling), ".png" if self.after is None else ".jpg"
