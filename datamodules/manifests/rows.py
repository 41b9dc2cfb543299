"""Rows of a manifest, ours or anyone's, to samples."""

import functools
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from ..common.errors import FileError
from ..images.masks import MASK_RULES
from .choices import FRAMES, Choices
from .columns import BLANKS, NO_MASK, Columns
from .conventions import label_by_masks, rule_of
from .labels import SPLIT_NAMES, plain_label
from .outlines import as_canvas, as_polygons
from .samples import Problem, Sample
from .tables import Row, as_number

_TRUTH_WORDS = {
    **dict.fromkeys(("false", "no", "n", "negative"), False),
    **dict.fromkeys(("true", "yes", "y", "positive"), True),
}
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
# Below these, a path still says whose machine it is.
_ABOVE_THE_USER = re.compile(r"([A-Za-z]:)?/?((home|Users|mnt|media|Volumes)/)?")


def _text(value: Any) -> str | None:
    return None if value is None or value == "" else sys.intern(str(value))


def _pick(column: str, value: Any, options: dict[str, str]) -> str | None:
    if value is None or (word := str(value).strip().casefold()) in BLANKS:
        return None
    if word not in options:
        raise ValueError(f"`{column}` is '{value}'; write one of {', '.join(dict.fromkeys(options.values()))}")
    return options[word]


@functools.lru_cache(256)
def _label(written: str, choices: Choices) -> bool | None:
    if (word := written.strip().casefold()) in (*BLANKS, "none"):
        return None
    number = {0.0: False, 1.0: True}.get(as_number(word))
    for label in (choices.label(word), number, _TRUTH_WORDS.get(word), plain_label(word)):
        if label is not None:
            return label
    raise ValueError(f"`label` is '{written}'; write 0 for authentic or 1 for forged, or add @forged={word}")


def _page(written: Any) -> int | None:
    if written is None or str(written).casefold() in BLANKS:
        return None
    if not as_number(str(written)).is_integer():
        raise ValueError(f"`page` is '{written}'; write a whole number from 1")
    return int(as_number(str(written)))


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
        self.base, self.prefix = os.path.join(base, ""), written[0][:drop] if written else ""

    def relative(self, written: Any) -> str:
        return str(written).replace("\\", "/").removeprefix(self.prefix).removeprefix("./")

    def locate(self, written: Any) -> str:
        path = self.relative(written)
        if _ABSOLUTE.match(path):
            return path
        return os.path.normpath(self.base + path) if path[:1] == "." else self.base + path


_RULES, _FRAMES = ({name: name for name in names} for names in (MASK_RULES, FRAMES))


def _sample(row: dict[str, Any], paths: _Paths, choices: Choices) -> tuple[Sample, bool]:
    """The sample, and whether its label is still to be read from its mask. A rule that is not named stays empty."""
    image, mask = row.get("image"), row.get("mask")
    if not image:
        raise ValueError("no `image` is given")
    forged = _label(str(row.get("label")), choices)
    if mask is not None and (word := str(mask).casefold()) in (*NO_MASK, *BLANKS):
        forged = False if forged is None and word in NO_MASK else forged
        mask = None
    polygons, runs = as_polygons(row.get("polygons")), row.get("runs") or None
    if forged is None and mask is None:
        if row.get("polygons") in (None, ""):
            raise ValueError("neither `label` nor `mask` is given; write label 0 for authentic or 1 for forged")
        forged = bool(polygons)
    context, group = row.get("context"), row.get("group")
    sample = Sample(
        "" if row.get("id") is None else str(row["id"]),
        paths.locate(image),
        bool(forged),
        paths.locate(mask) if mask else None,
        "" if group is None or str(group).casefold() in BLANKS else str(group),
        _pick("split", row.get("split"), SPLIT_NAMES),
        _text(row.get("kind")),
        _text(row.get("source")),
        _text(row.get("origin")),
        _page(row.get("page")),
        choices.mask_rule or _pick("mask_rule", row.get("mask_rule"), _RULES) or "",
        polygons,
        row.get("qualities") or None,
        paths.locate(context) if context else None,
        _text(row.get("pair")),
        runs,
        as_canvas(row.get("canvas")) if polygons or runs else None,
        _pick("frame", row.get("frame"), _FRAMES),
        _text(row.get("donor")),
    )
    return sample, forged is None


def _common_folder(one: str, other: str) -> str:
    pairs = zip(one.split("/")[:-1], other.split("/")[:-1], strict=False)
    return "".join(f"{name}/" for name, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _portable(paths: Iterable[str], base: str) -> dict[str, str]:
    """Each absolute path, less the part that depends on this machine."""
    plain = {path: path.replace("\\", "/") for path in paths}
    base = base.replace("\\", "/")
    if not all(path.startswith(base) for path in plain.values()):
        base = _common_folder(min(plain.values()), max(plain.values()))
    if not _ABOVE_THE_USER.fullmatch(base):
        return {path: written[len(base) :] for path, written in plain.items()}
    for depth in itertools.count(1):  # the shortest ends that tell them apart
        tails = {path: "/".join(written.split("/")[-depth:]) for path, written in plain.items()}
        if len({*tails.values()}) == len({*plain.values()}):
            break
    return tails


def _name_samples(samples: list[Sample], base: str) -> None:
    """Give samples without an id their path. No name keeps an absolute path, since results are published."""
    for field in ("id", "group", "source"):
        absolute = [sample for sample in samples if _ABSOLUTE.match(getattr(sample, field) or "")]
        names = _portable((getattr(sample, field) for sample in absolute), base)
        for sample in absolute:
            setattr(sample, field, names[getattr(sample, field)])
    unnamed = [sample for sample in samples if not sample.id]
    names = _portable((sample.image for sample in unnamed), base)
    for sample in unnamed:
        name = names[sample.image]
        sample.id = f"{name}#{sample.page}" if sample.page else name
        sample.group = sample.group or name


def samples_from_rows(path: Path, rows: Iterable[Row], choices: Choices) -> list[Sample | Problem]:
    columns, number = Columns(choices), 0

    def renamed() -> Iterator[Row]:
        nonlocal number
        for number, row in rows:
            yield number, columns.rename(row)

    labelled: list[Sample] = []
    unlabelled: list[Sample] = []
    try:
        first = list(itertools.islice(rest := renamed(), 20))
        paths = _Paths(path, [str(row["image"]) for _, row in first if row.get("image")])
        for number, row in itertools.chain(first, rest):  # noqa: B007  (the message names it)
            sample, undecided = _sample(row, paths, choices)
            (unlabelled if undecided else labelled).append(sample)
    except (ValueError, OverflowError) as error:
        raise FileError(path, f"{'entry' if path.suffix.lower() == '.json' else 'line'} {number}: {error}") from error
    _name_samples(samples := labelled + unlabelled, paths.base)
    rule = rule_of([sample.mask for sample in samples if sample.mask and not sample.mask_rule])
    for sample in samples:
        sample.mask_rule = sample.mask_rule or rule
    unused = [
        Problem.left_out(path.name, f"the column `{heading}`, which we do not read") for heading in columns.unused
    ]
    return [*labelled, *label_by_masks(unlabelled), *unused]
