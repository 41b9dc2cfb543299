"""What every kind of forger offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

Donor = Callable[[], np.ndarray]
"""Gives the pixels of a picture to splice from."""
Edit = tuple[np.ndarray, np.ndarray]
"""Edited pixels, and a mask outside which no pixel changed."""


class Forger(ABC):
    edits: ClassVar[tuple[str, ...]]
    """What `forge` makes by default."""
    slow_edits: ClassVar[tuple[str, ...]] = ()
    """Those that download and run a network, and so are never made during training."""
    needs: ClassVar[str]
    """What a picture must show, for the message when it does not."""

    @property
    def all_edits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.edits + self.slow_edits))

    @property
    def quick_edits(self) -> tuple[str, ...]:
        return tuple(kind for kind in self.edits if kind not in self.slow_edits)

    @abstractmethod
    def edit(self, pixels: np.ndarray, kind: str, rng: np.random.Generator, donor: Donor) -> Edit | None:
        """None if the picture offers nothing to edit. `pixels` is left as it is."""

    def quick_edit(self, rng: np.random.Generator) -> str:
        return pick(rng, self.quick_edits)

    def excerpt(self, pixels: np.ndarray, side: int, rng: np.random.Generator, vary: bool) -> np.ndarray:
        """A part worth forging, about `side` across. With `vary`, as if captured in some other way."""
        return pixels


def pick[T](rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def around(pixels: np.ndarray, centre: Sequence[int], side: int) -> np.ndarray:
    """A square near a (row, column), on the JPEG grid so that the source's own compression stays aligned."""
    top, left = (
        min(max(int(middle) - side // 2, 0), max(length - side, 0)) // 16 * 16
        for middle, length in zip(centre, pixels.shape, strict=False)
    )
    return np.ascontiguousarray(pixels[top : top + side, left : left + side])
