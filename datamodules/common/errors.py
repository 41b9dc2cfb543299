"""Mistakes that a user can mend. The command line prints each as one line."""

from collections.abc import Iterable, Mapping
from os import PathLike


class UserError(Exception):
    """The message names the file or option and the mend."""


class FileError(UserError):
    """One file cannot be used. `reason` holds no path, so it can be published."""

    def __init__(self, path: str | PathLike[str], reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = str(path), reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class HubError(UserError):
    """An exchange with the Hugging Face Hub failed."""


def unknown(what: str, name: object, options: Iterable[object]) -> UserError:
    return UserError(f"unknown {what} '{name}'; choose from: {', '.join(map(str, options))}")


def choose[T](what: str, name: str, options: Mapping[str, T]) -> T:
    if name not in options:
        raise unknown(what, name, options)
    return options[name]
