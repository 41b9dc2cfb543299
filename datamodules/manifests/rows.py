"""Rows of a manifest, ours or anyone's, to samples."""

import functools
import itertools
import os
import sys
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from ..common.errors import FileError
from ..images.masks import MASK_RULES
from .labels import AUTHENTIC_WORDS, FORGED_WORDS, SPLIT_NAMES, label_by_masks
from .samples import Problem, Sample
from .tables import Row, column_name

IMAGE_COLUMNS = ("image", "image_path", "img_path", "path", "file", "filename", "file_name", "img")
_ALIASES = {
    "image": IMAGE_COLUMNS,
    "mask": ("mask", "mask_path", "gt"),
    "label": ("label", "forged", "is_forged", "tampered"),
}
_LABELS: dict[str, bool] = {
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n", "negative", *AUTHENTIC_WORDS), False),
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "positive", *FORGED_WORDS), True),
}
_AUTHENTIC_MASKS = ("negative", "none")  # IMDLBenCo and ForensicHub; CAT-Net
_BLANKS = ("", "na", "n/a", "nan", "null", "-")


@functools.lru_cache(256)
def _renames(headings: tuple[str, ...]) -> list[tuple[str, str]]:
    """(our name, their heading) for the columns that go by another name."""
    known = {column_name(heading): heading for heading in headings}
    for ours, aliases in _ALIASES.items():
        if theirs := next((known[alias] for alias in aliases if alias in known), None):
            known[ours] = theirs
    return [(ours, theirs) for ours, theirs in known.items() if ours != theirs]


def _normalise(row: dict[str, Any]) -> dict[str, Any]:
    for ours, theirs in _renames(tuple(row)):
        row[ours] = row[theirs]
    return row


def _text(value: Any) -> str | None:
    return None if value is None or value == "" else sys.intern(str(value))


def _pick(column: str, value: Any, options: dict[str, Any], hint: str) -> Any:
    if value is None or (word := str(value).strip().casefold()) in _BLANKS:
        return None
    if word not in options:
        raise ValueError(f"`{column}` is '{value}'; write {hint}")
    return options[word]


class _Paths:
    """Lists differ in what their paths are relative to, so the first rows decide."""

    def __init__(self, manifest: Path, images: list[str]) -> None:
        folder = manifest.resolve().parent
        written = [image.replace("\\", "/") for image in images]

        def found(base: Path, drop: int) -> int:
            return sum(os.path.exists(base / image[drop:]) for image in written)

        choices = [(folder, 0), (folder.parent, 0), (Path.cwd(), 0)]
        self.prefix = ""
        if written and PureWindowsPath(written[0]).is_absolute() and not os.path.isabs(written[0]):
            # Written on Windows and read elsewhere: find which tail of the path lies beside the manifest.
            choices += [(folder, at + 1) for at, letter in enumerate(written[0]) if letter == "/"]
        base, drop = max(choices, key=lambda choice: found(*choice))
        self.base, self.prefix = f"{base}{os.sep}", written[0][:drop] if written else ""

    def relative(self, written: Any) -> str:
        return str(written).replace("\\", "/").removeprefix(self.prefix).removeprefix("./")

    def locate(self, written: Any) -> str:
        path = self.relative(written)
        if path[:1] == "/" or (path[1:2] == ":" and os.path.isabs(path)):
            return path
        return os.path.normpath(self.base + path) if path[:1] == "." else self.base + path


def _sample(row: dict[str, Any], paths: _Paths) -> tuple[Sample, bool]:
    """The sample, and whether its label is still to be read from its mask."""
    image, mask = row.get("image"), row.get("mask")
    if not image:
        raise ValueError("no `image` is given")
    forged = _pick("label", row.get("label"), _LABELS, "0 for authentic or 1 for forged")
    if mask is not None and (word := str(mask).casefold()) in (*_AUTHENTIC_MASKS, *_BLANKS):
        forged = False if forged is None and word in _AUTHENTIC_MASKS else forged
        mask = None
    if forged is None and mask is None:
        raise ValueError("neither `label` nor `mask` is given; write label 0 for authentic or 1 for forged")
    rule = row.get("mask_rule") or "bright"
    if rule not in MASK_RULES:
        raise ValueError(f"`mask_rule` is '{rule}'; write one of {', '.join(MASK_RULES)}")
    page, context, group = row.get("page"), row.get("context"), row.get("group")
    sample = Sample(
        str(row.get("id", "") or ""),
        paths.locate(image),
        bool(forged),
        paths.locate(mask) if mask else None,
        "" if group is None else str(group),
        _pick("split", row.get("split"), SPLIT_NAMES, "train, val or test"),
        _text(row.get("kind")),
        _text(row.get("source")),
        _text(row.get("origin")),
        int(float(page)) if page else None,
        sys.intern(rule),
        row.get("polygons") or None,
        row.get("qualities") or None,
        paths.locate(context) if context else None,
        _text(row.get("pair")),
    )
    return sample, forged is None


def _name_samples(samples: list[Sample], base: str) -> None:
    """Give samples without an id their path, less the part that depends on this machine."""
    unnamed = [sample for sample in samples if not sample.id]
    if not all(sample.image.startswith(base) for sample in unnamed):
        base = os.path.join(os.path.commonpath({os.path.dirname(sample.image) for sample in unnamed}), "")
    for sample in unnamed:
        name = sample.image[len(base) :].replace(os.sep, "/")
        sample.id = f"{name}#{sample.page}" if sample.page else name
        sample.group = sample.group or name


def samples_from_rows(path: Path, rows: Iterable[Row]) -> list[Sample | Problem]:
    normalised = ((number, _normalise(row)) for number, row in rows)
    first = list(itertools.islice(normalised, 20))
    paths = _Paths(path, [str(row["image"]) for _, row in first if row.get("image")])
    labelled: list[Sample] = []
    unlabelled: list[Sample] = []
    for number, row in itertools.chain(first, normalised):
        try:
            sample, undecided = _sample(row, paths)
        except ValueError as error:
            raise FileError(path, f"line {number}: {error}") from error
        (unlabelled if undecided else labelled).append(sample)
    _name_samples(labelled + unlabelled, paths.base)
    return [*labelled, *label_by_masks(unlabelled)]
