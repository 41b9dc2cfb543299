"""What every kind of forger offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from ..common.errors import FileError
from ..common.files import PathLike, find_files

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
    passed_on: ClassVar[float] = 0.5
    """The share of files that are saved again, cropped, rescaled or converted after the edit."""
    asset_suffixes: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, assets: Sequence[Path] = ()) -> None:
        self.assets = tuple(assets)

    def with_assets(self, folder: PathLike | None) -> Self:
        """A forger that also uses the fonts, or the cut-out objects, in a folder."""
        if folder is None:
            return self
        if not (found := find_files(folder, self.asset_suffixes)):
            raise FileError(
                folder, f"holds no assets for this forger, which takes {sorted(self.asset_suffixes) or 'none'}"
            )
        return type(self)(found)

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
