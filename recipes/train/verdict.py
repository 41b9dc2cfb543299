"""Whether fine-tuning helped, in words."""

from ...benchmarks.leaderboards.ranking import Board
from ...benchmarks.leaderboards.tables import heading
from ...benchmarks.metrics.formulas import LOWER_IS_BETTER
from ...benchmarks.metrics.statistics import LEVEL
from ...zoo.training.calibration import FALSE_ALARM_RATE

_FEWEST_PICTURES = 6
"""With fewer, all of them can move one way by chance more than one time in twenty."""
_NOTABLE_FALL = 0.1


def _values(board: Board, metric: str) -> tuple[float, float]:
    values = {row.name: row.value(metric) or 0.0 for row in board.rows}
    return values["before"], values["after"]


def _change(board: Board) -> str:
    groups = [record["group"] for record in board.rows[0].result["records"] if record["label"]]
    if not groups:
        return "Cannot tell whether the model got better: the held-out data has no forgeries."
    before, after = _values(board, board.metric)
    change = f"{heading(board.metric)} went from {before:.3f} to {after:.3f}"
    made = "synthetic" if board.split["synthetic"] else "held-out"
    if (pictures := len(set(groups))) < _FEWEST_PICTURES:
        few = f"the {made} forgeries come from {pictures} unrelated picture{'s' * (pictures > 1)}"
        return f"Cannot tell whether the model got better: {few}, and it takes {_FEWEST_PICTURES}. On those, {change}."
    change += f" on {len(groups)} {made} forgeries"
    if round(before, 3) == round(after, 3):
        return f"The model did not change: {change}."
    if board.comparisons[0].p_value >= 1 - LEVEL:
        return f"Cannot tell whether the model got better: {change}, which may be chance."
    if (after < before) == (board.metric in LOWER_IS_BETTER):
        return f"The model got better: {change}."
    return f"The model got WORSE: {change}. Keep the one that you started from."


def verdict_of(board: Board) -> str:
    """For a board of the models `before` and `after`. A new threshold can undo a better map, so that is said too."""
    sentences, alarms, recall = [_change(board)], _values(board, "false_alarm_rate"), _values(board, "image_recall")
    if alarms[1] > max(alarms[0], 2 * FALSE_ALARM_RATE):
        sentences.append("False alarms rose from {:.0%} to {:.0%}.".format(*alarms))
    if recall[1] < recall[0] - _NOTABLE_FALL:
        sentences.append("The share of forgeries that are flagged fell from {:.0%} to {:.0%}.".format(*recall))
    return " ".join(sentences + ["More authentic images would set a better threshold."] * (len(sentences) > 1))
