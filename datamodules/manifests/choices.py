"""What a user says of data that has two readings: `DATA@key=value,...`."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch

from ..common.errors import unknown
from ..common.files import PathLike
from ..images.masks import MASK_RULES

FRAMES = ("stored", "upright")


def split_options(given: PathLike, allowed: Mapping[str, Collection[str] | None]) -> tuple[str, dict[str, str]]:
    """A path and its options. `allowed` gives each option's values, or None for any."""
    text = os.fspath(given)
    if os.path.exists(text) or not (found := re.fullmatch(r"(.+?)@(\w+=.*)", text)):
        return text, {}
    options: dict[str, str] = {}
    for option in re.split(r"[,@](?=\w+=)", found[2]):
        key, _, value = option.partition("=")
        if key not in allowed:
            raise unknown(f"option of {found[1]}", key, allowed)
        if (values := allowed[key]) is not None and value not in values:
            raise unknown(key, value, values)
        options[key] = f"{options[key]}+{value}" if key in options and values is None else value
    return found[1], options


@dataclass(frozen=True)
class Choices:
    forged: tuple[str, ...] = ()
    """Names of folders and categories, in lower case; likewise `authentic`."""
    authentic: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    """Patterns for the names of folders, files and columns."""
    mask_rule: str | None = None
    frame: str | None = None
    unmasked: str | None = None

    @classmethod
    def parse(cls, data: PathLike) -> tuple[str, "Choices"]:
        lists = ("forged", "authentic", "ignore")
        words = {"mask_rule": MASK_RULES, "frame": FRAMES, "unmasked": ("authentic", "skip")}
        path, options = split_options(data, {**dict.fromkeys(lists), **words})
        named = {
            key: tuple(name.strip("/ ") for name in options.pop(key).casefold().split("+"))
            for key in lists
            if key in options
        }
        return path, cls(**named, **options)  # type: ignore[arg-type]

    def label(self, name: str) -> bool | None:
        name = name.strip().casefold()
        return True if name in self.forged else False if name in self.authentic else None

    def ignores(self, name: str) -> bool:
        return any(name.casefold() == pattern or fnmatch(name.casefold(), pattern) for pattern in self.ignore)
