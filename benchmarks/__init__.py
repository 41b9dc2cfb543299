"""Predictions to results: metrics, protocols, the harness, statistics and the leaderboard."""

from typing import TYPE_CHECKING

from ..datamodules.lazy import lazy_attributes

if TYPE_CHECKING:
    from .harness import benchmark
    from .metrics import ForgeryMetrics
    from .publishing import leaderboard
    from .ranking import rank
    from .result_file import read_result

__all__ = ["ForgeryMetrics", "benchmark", "leaderboard", "rank", "read_result"]
__getattr__ = lazy_attributes(
    __name__,
    ForgeryMetrics="metrics",
    benchmark="harness",
    leaderboard="publishing",
    rank="ranking",
    read_result="result_file",
)
