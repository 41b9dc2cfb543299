"""Tables on stdout. Cells are plain text, never markup."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ...benchmarks.leaderboards.ranking import Board
    from ...datamodules.curation.audit import Audit

_EXAMPLES_SHOWN = 5
_LONGEST_UNBROKEN = 20


def _plain(value: object) -> Text:
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(value)))


def print_table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], notes: Iterable[str] = ()
) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 1000
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    cells = [list(map(_plain, row)) for row in rows]
    for column in zip(map(_plain, headings), *cells, strict=True):
        short_words = all(len(cell) <= _LONGEST_UNBROKEN and " " not in cell.plain for cell in column)
        table.add_column(column[0], overflow="fold", no_wrap=short_words)
    for row in cells:
        table.add_row(*row)
    console.print(_plain(title), style="bold")
    console.print(table)
    for note in notes:
        console.print(_plain(note), style="dim")
    console.print()


def print_boards(boards: Iterable["Board"]) -> None:
    from ...benchmarks.leaderboards.tables import brief_table

    for board in boards:
        passed = [f"Shortcut check: {board.shortcut}."] * (
            board.shortcut.auc is not None and not board.shortcut.misleads
        )
        print_table(board.title, *brief_table(board), [board.subtitle, *passed, *board.notes])


def print_audit(audit: "Audit") -> None:
    rows = []
    for check, findings in audit.findings.items():
        more = [f"and {len(findings) - _EXAMPLES_SHOWN} more"] if len(findings) > _EXAMPLES_SHOWN else []
        rows.append([check, len(findings), "\n".join(findings[:_EXAMPLES_SHOWN] + more)])
    notes = [f"{name}: {shortcut}" for name, shortcut in audit.shortcuts.items()]
    print_table(f"Audit of {audit.images} images", ["Check", "Found", "Where"], rows, notes)
