"""Which column of a table is which."""

import os
from dataclasses import fields
from typing import Any

from ..common.files import IMAGE_SUFFIXES
from .choices import Choices
from .labels import SPLIT_NAMES, words_of
from .samples import Sample
from .tables import column_name

IMAGE_COLUMNS = (
    *("image", "image_path", "img_path", "path", "file", "filename", "file_name", "img"),
    *("file_path", "filepath", "image_file", "image_name", "image_filename"),
)
BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "-")
NO_MASK = ("negative", "none")  # IMDLBenCo and ForensicHub; CAT-Net
_ALIASES = {
    **{item.name: (item.name,) for item in fields(Sample) if item.name != "forged"},
    "image": IMAGE_COLUMNS,
    "mask": ("mask", "mask_path", "gt"),
    "label": ("label", "forged", "is_forged", "tampered", "is_tampered", "fake", "is_fake", "manipulated"),
    "group": ("group", "group_id"),
}
_MASK_WORDS = {"mask", "masks", "gt", "truth", "groundtruth", "segmentation", "annotation"}
_SPLIT_WORDS = {"split", "subset", "set", "partition", "part", "phase", "stage", "fold", "usage"}
_REGION_WORDS = {"bbox", "bboxes", "box", "boxes", "polygon", "xmin"}


class Columns:
    """Gives rows our names. A column that we do not know by name is judged by its first value."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._plans: dict[tuple[str, ...], tuple[dict[str, str], list[str]]] = {}
        self._roles: dict[str, str | None] = {}

    @property
    def unused(self) -> list[str]:
        return [heading for heading, role in self._roles.items() if role is None]

    def _plan(self, headings: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
        """Their heading for each of our names, and the headings left over."""
        known = {column_name(heading): heading for heading in headings if not self._choices.ignores(heading)}
        named = {ours: known[a] for ours, aliases in _ALIASES.items() for a in reversed(aliases) if a in known}
        return named, [heading for heading in known.values() if heading and heading not in named.values()]

    def _role(self, heading: str, value: str, named: dict[str, str]) -> str | None:
        words, role = {*words_of(heading)}, None
        if "split" not in named and value in SPLIT_NAMES:
            role, plain = "split", bool(words & _SPLIT_WORDS)
        elif "mask" not in named and words & _MASK_WORDS and os.path.splitext(value)[1] in IMAGE_SUFFIXES:
            role, plain = "mask", "edge" not in words
        elif not named.keys() & {"mask", "polygons"} and words & _REGION_WORDS:
            role, plain = "polygons", False  # a box may end in its far corner or in its size
        if role and (not plain or role in self._roles.values()):
            raise ValueError(f"`{heading}` looks like `{role}`; name it so, or add @ignore={heading}")
        return role

    def rename(self, row: dict[str, Any]) -> dict[str, Any]:
        if (headings := tuple(row)) not in self._plans:
            self._plans[headings] = self._plan(headings)
        named, others = self._plans[headings]
        renamed = {ours: row[theirs] for ours, theirs in named.items()}
        for heading in others:
            if heading not in self._roles and (value := str(row[heading]).casefold()) not in (*BLANKS, *NO_MASK):
                self._roles[heading] = self._role(heading, value, named)
            if role := self._roles.get(heading):
                renamed[role] = row[heading]
        return renamed
