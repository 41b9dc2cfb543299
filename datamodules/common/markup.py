"""Users' text in Markdown, HTML, spreadsheets and the terminal."""

import base64
import csv
import functools
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def inline_text(value: object) -> str:
    """One line that stays text within a paragraph or a table's cell."""
    line = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*_\[\]|#~$!])", r"\\\1", line)


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@functools.cache
def templates(folder: Path) -> Any:
    """A Jinja environment that escapes every value."""
    from jinja2 import Environment, FileSystemLoader

    return Environment(loader=FileSystemLoader(folder), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def csv_text(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """A table in which no text is a formula. Text is quoted, since some spreadsheets also split at semicolons."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell

    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_STRINGS).writerows(map(inert, row) for row in (headings, *rows))
    return text.getvalue()


def terminal_line(value: object) -> str:
    """One line without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))
