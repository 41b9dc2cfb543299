"""Users' text in Markdown."""

import re


def inline_text(value: object) -> str:
    """One line that stays text within a paragraph or a table's cell."""
    line = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*_\[\]|#~$!])", r"\\\1", line)
