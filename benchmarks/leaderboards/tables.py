"""The tables of the terminal and of a paper."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..metrics.marks import SUBJECTS
from ..metrics.result_file import file_name
from .curves import Plot, robustness_plots
from .formats import Table
from .overviews import Line, Overview, Score, grouped, mark_best
from .ranking import ORIGINS, SEEN_MARK, TUNED_MARK, Board
from .wording import explanation, heading

_BRIEF = ("pixel_f1", "pixel_auc", "image_auc", "image_recall", "false_alarm_rate", "false_alarm_regions")
_HOME_MARK = "*"
_KEY = {
    SEEN_MARK: "Trained on the source of some of these images.",
    TUNED_MARK: "This set helped to choose or tune the model.",
    _HOME_MARK: "Trained on this set's training split.",
}


def number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def interval(figure: dict[str, float | None]) -> str:
    return "" if figure["low"] is None else f"{figure['low']:.3f} to {figure['high']:.3f}"


def brief_metrics(board: Board) -> list[str]:
    """The board's metric, then the usual ones that some model gives."""
    declined = ["cannot_judge_rate"] * any(row.value("cannot_judge_rate") for row in board.rows)
    return list(dict.fromkeys([board.metric, *(name for name in _BRIEF if name in board.metrics), *declined]))


def leading_metrics(board: Board) -> list[str]:
    """The board's metric. Authentic pages get a second, as a model may flag none and still draw on most."""
    second = board.origin == "none" and "false_alarm_regions" in board.metrics
    return list(dict.fromkeys([board.metric, *["false_alarm_regions"] * second]))


def brief_table(board: Board) -> tuple[list[str], list[list[Any]]]:
    main, *others = brief_metrics(board)
    rows = [
        [
            "floor" if row.floor else row.rank or "-",
            row.label,
            number(row.value(main)),
            interval(row.result["metrics"][main]),
            *(number(row.value(name)) for name in others),
        ]
        for row in board.rows
    ]
    return ["Rank", "Model", heading(main), "95% interval", *map(heading, others)], rows


def board_table(board: Board) -> Table:
    caption, floor = " ".join([board.subtitle, *board.notes]), len(board.rows) - len(board.contestants)
    return Table(board.title, caption, *brief_table(board), labels=2, floor=floor)


def figure_table(boards: Sequence[Board]) -> tuple[list[str], list[list[Any]]]:
    """Every figure, one in each row."""
    headings = (
        "data split fingerprint protocol synthetic shortcut_auc rank model seen_in_training metric value low high"
    )
    rows = [
        [
            *(board.split[key] for key in ("data", "name", "fingerprint")),
            board.protocol["name"],
            board.origin == "synthetic",
            row.result["shortcut_auc"],
            row.rank,
            row.name,
            row.result["seen_in_training"],
            metric,
            *(figure[key] for key in ("value", "low", "high")),
            board.subject,
            board.split["forgeries"],
            row.result["role"] or board.role,
            row.result["weights"].get("seed"),
            " + ".join(row.result["weights"].get("trained_on", ())),
        ]
        for board in boards
        for row in board.rows
        for metric, figure in row.result["metrics"].items()
    ]
    return [*headings.split(), "subject", "forgeries", "role", "seed", "trained_on"], rows


def _key_to(rows: Sequence[Sequence[Any]]) -> str:
    scores = [cell for row in rows for cell in row if isinstance(cell, Score)]
    said = ["The best is in bold."] * any(score.best for score in scores)
    if runs := sorted({score.runs for score in scores} - {1}):
        said.append(f"± is the standard deviation over {' or '.join(map(str, runs))} seeds.")
    return " ".join(said + [f"{mark} {text}" for mark, text in _KEY.items() if any(mark in s.marks for s in scores)])


def _about(overview: Overview) -> str:
    names = {board.anchor: name for name, board in zip(overview.headings, overview.boards, strict=True)}
    parts = [
        f"{ORIGINS[alike[0].origin].capitalize()}: {', '.join(names[board.anchor] for board in alike)}."
        for alike in grouped(overview.boards, lambda board: board.origin)
    ]
    return " ".join([explanation(overview.metric, overview.chance), *parts])


def _title(overview: Overview, what: str) -> str:
    first = overview.boards[0]
    subject = f"{SUBJECTS[first.subject].lower()}, " if first.subject else ""
    return f"{heading(overview.metric)}, {what} ({subject}{first.role} data, {first.protocol['name']} protocol)"


def _models_table(overview: Overview) -> Table:
    rows = [[line.model, *line.scores, line.average] for line in overview.lines]
    title, floor = _title(overview, "by model and set"), len(overview.lines) - len(overview.contestants)
    return Table(
        title, f"{_about(overview)} {_key_to(rows)}", ["Model", *overview.headings, "Average"], rows, floor=floor
    )


def _generalisation_row(overview: Overview, line: Line) -> list[Any]:
    sets = line.row.result["weights"]["trained_on"]
    at_home = [board.split["data"] in sets for board in overview.boards]
    scores = [s and replace(s, marks=s.marks + _HOME_MARK * home) for s, home in zip(line.scores, at_home, strict=True)]
    elsewhere = line.average_on([place for place, home in enumerate(at_home) if not home])
    return [line.model.removesuffix(f" on {' + '.join(sets)}"), " + ".join(sets), *scores, elsewhere]


def _generalisation_table(overview: Overview) -> Table | None:
    trained = [line for line in overview.contestants if line.row.result["weights"].get("trained_on")]
    rows = sorted((_generalisation_row(overview, line) for line in trained), key=lambda row: row[:2])
    for column in list(zip(*rows, strict=True))[2:-1]:  # the last averages other sets in each row
        mark_best(column, overview.metric)
    title, headings = (
        _title(overview, "by training set and test set"),
        ["Model", "Trained on", *overview.headings, "Other sets"],
    )
    caption = f"{_about(overview)} The last column averages the sets that the model was not trained on. {_key_to(rows)}"
    return Table(title, caption, headings, rows, labels=2) if rows else None


def _robustness_table(board: Board, plot: Plot) -> Table:
    floors = {row.model for row in board.rows if row.floor} & {series.model for series in plot.series}
    for column in zip(*(series.scores for series in plot.series if series.model not in floors), strict=True):
        mark_best(column, plot.metric)
    rows = [[series.model, *series.scores] for series in plot.series]
    caption = f"Columns: {plot.across}. Brackets hold the 95% interval over images. {_key_to(rows)}"
    title = f"{plot.up} on {board.name} under {plot.name}"
    return Table(title, caption, ["Model", *plot.steps], rows, floor=len(floors), intervals=True)


def group_folder(board: Board) -> str:
    """Boards share a table only if subject, role and protocol agree."""
    return f"{board.subject or 'other'}-{board.role}-{file_name(board.protocol['name'])}"


def paper_tables(boards: Sequence[Board]) -> Iterator[tuple[str, Table]]:
    """Each with its path, less the suffix."""
    for alike in grouped(boards, group_folder):
        for metric in dict.fromkeys([*(name for board in alike for name in leading_metrics(board)), "image_auc"]):
            if giving := [board for board in alike if metric in board.metrics]:
                overview, folder = Overview(giving, metric), f"tables/{group_folder(alike[0])}"
                yield f"{folder}/models-{metric}", _models_table(overview)
                if table := _generalisation_table(overview):
                    yield f"{folder}/generalisation-{metric}", table
    for board in boards:
        for plot in robustness_plots(board):
            yield f"tables/{board.anchor}/robustness-{file_name(plot.name)}", _robustness_table(board, plot)
