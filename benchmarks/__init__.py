"""Predictions to results: metrics, protocols, the harness, statistics and the leaderboard."""

from typing import TYPE_CHECKING

from ..datamodules.common.lazy import lazy_attributes

if TYPE_CHECKING:
    from .harness.benchmarking import benchmark
    from .leaderboards.publishing import leaderboard
    from .leaderboards.ranking import rank
    from .metrics.forgery_metrics import ForgeryMetrics
    from .metrics.result_file import read_result

__all__ = ["ForgeryMetrics", "benchmark", "leaderboard", "rank", "read_result"]
__getattr__ = lazy_attributes(
    __name__,
    ForgeryMetrics="metrics.forgery_metrics",
    benchmark="harness.benchmarking",
    leaderboard="leaderboards.publishing",
    rank="leaderboards.ranking",
    read_result="metrics.result_file",
)
