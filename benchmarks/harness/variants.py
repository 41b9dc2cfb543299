"""The ways in which an image is scored: as it is, degraded, or with its map enhanced."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...datamodules.common.errors import UserError
from ..protocols.robustness import conditions

_LEVEL_LIMITS = {
    "jpeg": (1, 100),
    "crop": (1, 100),
    "resize": (0.05, 4),
    "blur": (0.1, 50),
    "noise": (0.1, 128),
    "messenger": (32, 10_000),
}


class Variant(NamedTuple):
    study: str = ""
    name: str = ""
    level: float = 0

    @property
    def condition(self) -> "Variant":
        """The variant whose input the model sees."""
        return self if self.study == "robustness" else CLEAN


CLEAN = Variant()


def _levels(text: str) -> Iterator[tuple[str, float]]:
    """`jpeg` has its usual levels, and `jpeg=95,75` those two."""
    kind, chosen, written = text.partition("=")
    usual = conditions([kind])
    if not chosen:
        yield from usual
        return
    low, high = _LEVEL_LIMITS[kind]
    for part in written.split(","):
        try:
            level = float(part)
        except ValueError:
            level = math.nan
        if not low <= level <= high or (isinstance(low, int) and not level.is_integer()):
            numbers = "whole numbers" if isinstance(low, int) else "numbers"
            raise UserError(f"--robustness {text}: give {numbers} from {low} to {high}, with commas between them")
        yield kind, int(level) if level.is_integer() else level


def variants_for(
    robustness: Sequence[str] | None, context: Sequence[str] = (), gammas: Sequence[float] = ()
) -> list[Variant]:
    if not set(context) <= {"oracle", "predicted"} or not all(1 <= gamma < math.inf for gamma in gammas):
        raise UserError("--context takes oracle or predicted, and --gamma numbers from 1")
    levels = [] if robustness is None else [one for text in robustness for one in _levels(text)] or conditions([])
    enhanced = [Variant("context", name, float(gamma)) for name in context for gamma in sorted(gammas)]
    return list(dict.fromkeys([CLEAN, *(Variant("robustness", *level) for level in levels), *enhanced]))
