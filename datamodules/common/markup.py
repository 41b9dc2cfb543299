"""Users' text in Markdown and HTML."""

import base64
import functools
import re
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
