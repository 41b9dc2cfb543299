"""Boards as tables: for the terminal, Markdown, CSV and LaTeX. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from ...datamodules.common.markup import inline_text
from .ranking import Board

Table = tuple[list[str], list[list[Any]]]

_BRIEF = ("pixel_f1", "pixel_auc", "image_auc", "image_f1", "false_alarm_rate")
_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "†": r"\dag{}", "`": r"\textasciigrave{}"},
}
_WORDS = {"f1": "F1", "auc": "AUC", "ap": "AP", "iou": "IoU", "eer": "EER", "5": "5% false alarms"}


def heading(metric: str) -> str:
    words = " ".join(_WORDS.get(word, word) for word in metric.split("_"))
    return words[0].upper() + words[1:]


def number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def interval(figure: dict[str, float | None]) -> str:
    return "" if figure["low"] is None else f"{figure['low']:.3f} to {figure['high']:.3f}"


def brief_metrics(board: Board) -> list[str]:
    """The board's metric, then the usual ones that some model gives."""
    given = [name for name in _BRIEF if any(row.value(name) is not None for row in board.rows)]
    return list(dict.fromkeys([board.metric, *given]))


def brief_table(board: Board) -> Table:
    main, *others = brief_metrics(board)
    rows = [
        [
            row.rank or "-",
            row.label,
            number(row.value(main)),
            interval(row.result["metrics"][main]),
            *(number(row.value(name)) for name in others),
        ]
        for row in board.rows
    ]
    return ["Rank", "Model", heading(main), "95% interval", *map(heading, others)], rows


def figure_table(boards: Sequence[Board]) -> Table:
    """Every figure, one in each row."""
    headings = (
        "data split fingerprint protocol synthetic shortcut_auc rank model seen_in_training metric value low high"
    )
    rows = [
        [
            *(board.split[key] for key in ("data", "name", "fingerprint")),
            board.protocol["name"],
            board.split["synthetic"],
            row.result["shortcut_auc"],
            row.rank,
            row.name,
            row.result["seen_in_training"],
            metric,
            *(figure[key] for key in ("value", "low", "high")),
        ]
        for board in boards
        for row in board.rows
        for metric, figure in row.result["metrics"].items()
    ]
    return headings.split(), rows


def csv_text(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """A spreadsheet would run a cell that starts like a formula, so such text gets a leading apostrophe."""
    text = io.StringIO()
    inert = [
        [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell for cell in row]
        for row in rows
    ]
    csv.writer(text).writerows([headings, *inert])
    return text.getvalue()


def _markdown(text: object) -> str:
    return inline_text(text).replace(">", "&gt;")  # a note starts its line, where that would open a quotation


def markdown_text(boards: Sequence[Board]) -> str:
    lines = []
    for board in boards:
        headings, rows = brief_table(board)
        lines += [f"## {_markdown(board.title)}", "", _markdown(board.subtitle), ""]
        lines += [f"| {' | '.join(map(_markdown, row))} |" for row in (headings, ["---"] * len(headings), *rows)]
        lines += ["", *(f"{_markdown(note)}\n" for note in board.notes)]
    return "\n".join(lines)


def _latex(text: object) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in " ".join(str(text).split()))


def latex_text(boards: Sequence[Board]) -> str:
    lines = [r"% Needs \usepackage{booktabs}"]
    for board in boards:
        headings, rows = brief_table(board)
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (headings, *rows))
        caption = _latex(" ".join([f"{board.title}.", board.subtitle, *board.notes]))
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{rl{'r' * (len(headings) - 2)}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)
