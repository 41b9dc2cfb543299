"""A table as Markdown, CSV and LaTeX. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...datamodules.common.markup import inline_text
from .overviews import Score

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "`": r"\textasciigrave{}", "*": "{*}"},
    **{"†": r"$\dagger$", "‡": r"$\ddagger$", "±": r"$\pm$"},
}
_LATEX_NEEDS = r"% Needs \usepackage{booktabs} and \usepackage{graphicx}"
_FIT_WIDTH = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


@dataclass
class Table:
    title: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    """A cell is text, a Score, or None for "n/a"."""
    labels: int = 1
    """How many columns name the row."""
    floor: int = 0
    """How many rows at the end are trivial baselines."""
    intervals: bool = False

    def text(self, cell: Any) -> str:
        if not isinstance(cell, Score):
            return "n/a" if cell is None else str(cell)
        spread = "" if cell.deviation is None else f" ± {cell.deviation:.3f}"
        bounds = f" [{cell.low:.3f}, {cell.high:.3f}]" if self.intervals and cell.low is not None else ""
        return f"{cell.mean:.3f}{spread}{bounds} {cell.marks}".rstrip()


def csv_text(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """A spreadsheet would run a cell that starts like a formula, so such text gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell for cell in row]
        for row in (headings, *rows)
    )
    return text.getvalue()


def as_csv(table: Table) -> str:
    """Numbers stay numbers, so a score takes a column for each of its parts."""
    parts = {"": "mean", " sd": "deviation"} | ({" low": "low", " high": "high"} if table.intervals else {})
    parts |= {" marks": "marks"} if any(getattr(cell, "marks", "") for row in table.rows for cell in row) else {}

    def numbers(cell: Score | None) -> list[Any]:
        found = (getattr(cell, part, None) for part in parts.values())
        return [round(value, 6) if isinstance(value, float) else value for value in found]

    headings = [
        *table.headings[: table.labels],
        *(name + end for name in table.headings[table.labels :] for end in parts),
    ]
    rows = [[*row[: table.labels], *(n for cell in row[table.labels :] for n in numbers(cell))] for row in table.rows]
    return csv_text(headings, rows)


def _markdown(text: object) -> str:
    return inline_text(text).replace(">", "&gt;")  # a caption starts its line, where that would open a quotation


def as_markdown(*tables: Table) -> str:
    lines = []
    for table in tables:
        rule = ["---"] * table.labels + ["---:"] * (len(table.headings) - table.labels)
        body = [
            [("**{}**" if getattr(cell, "best", False) else "{}").format(_markdown(table.text(cell))) for cell in row]
            for row in table.rows
        ]
        lines += [f"## {_markdown(table.title)}", ""]
        lines += [f"| {' | '.join(row)} |" for row in (map(_markdown, table.headings), rule, *body)]
        lines += ["", _markdown(table.caption), ""]
    return "\n".join(lines)


def _latex(text: object) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in " ".join(str(text).split()) if letter.isprintable())


def as_latex(*tables: Table) -> str:
    lines = [_LATEX_NEEDS]
    for table in tables:
        head, *body = (
            " & ".join(
                (r"\textbf{%s}" if getattr(cell, "best", False) else "%s") % _latex(table.text(cell)) for cell in row
            )
            + r" \\"
            for row in (table.headings, *table.rows)
        )
        if 0 < table.floor < len(body):
            body.insert(-table.floor, r"\midrule")
        columns = "l" * table.labels + "r" * (len(table.headings) - table.labels)
        lines += [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_latex(f'{table.title}. {table.caption}')}}}"]
        lines += [r"\smallskip", _FIT_WIDTH, rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
    return "\n".join(lines)
