"""What a command may replace: only what it can tell that it wrote, and never its own input."""

import hashlib
import json
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from .errors import FileError, UserError
from .files import LEDGER, PathLike, as_bytes, remove_scratch, write_file

_NOT_OURS = "was not written by this command, or has been changed since; move it or choose another --out"


def _refuse_input(path: Path, inputs: Iterable[PathLike]) -> None:
    if path.exists() and any(os.path.exists(given) and path.samefile(given) for given in inputs):
        raise FileError(path, "is an input of this command; choose another --out")


def claim_file(path: PathLike, inputs: Iterable[PathLike], recognise: Callable[[Path], object]) -> Path:
    """Refuse an output file that is an input, or that exists and is not of the kind that `recognise` accepts."""
    _refuse_input(path := Path(path), inputs)
    with suppress(UserError, ValueError, KeyError):
        if not path.exists() or (path.is_file() and (not path.stat().st_size or recognise(path))):
            return path
    raise FileError(path, _NOT_OURS)


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """A folder that a command writes into, perhaps beside a user's own files.

    Its ledger gets each file's digest before the file is written, so a killed run leaves nothing that the next
    one cannot recognise. Threads may share it.
    """

    def __init__(self, folder: PathLike, command: str, inputs: Iterable[PathLike] = ()) -> None:
        self.folder, self._inputs, self._lock = Path(folder), list(inputs), threading.Lock()
        self._ledger = self.folder / f"{LEDGER}{command}"
        if self.folder.exists() and not self.folder.is_dir():
            raise FileError(folder, "is a file; --out needs a folder")
        self._known: dict[str, set[str]] = defaultdict(set)
        self._written: dict[str, str] = {}
        for line in self._ledger.read_bytes().splitlines() if self._ledger.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                name, digest = json.loads(line)
                if not os.path.isabs(name) and ".." not in Path(name).parts:
                    self._known[name].add(digest)

    def owns(self, name: PathLike) -> bool:
        """Whether the file, named from the folder, is there and is as this command once wrote it."""
        path, digests = self.folder / name, self._known.get(Path(name).as_posix())
        return digests is not None and path.is_file() and _digest_of(path) in digests

    def check(self, *names: PathLike) -> None:
        """Refuse files that may not be replaced. Call it before long work, for the names that are known by then."""
        for name in names:
            if os.path.lexists(path := self.folder / name):
                _refuse_input(path, self._inputs)
                if not self.owns(name):
                    raise FileError(path, _NOT_OURS)

    def write(self, name: PathLike, content: bytes | str) -> Path:
        self.check(name)
        name, content = Path(name).as_posix(), as_bytes(content)
        digest = hashlib.sha256(content).hexdigest()
        with self._lock:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._ledger.open("a") as ledger:
                ledger.write("\n" + json.dumps([name, digest]))
            self._known[name].add(digest)
            self._written[name] = digest
        write_file(self.folder / name, content)
        return self.folder / name

    def keep(self, name: PathLike) -> bool:
        """Count an earlier run's file as this run's, if it is there and unchanged."""
        if kept := self.owns(name):
            self._written[Path(name).as_posix()] = _digest_of(self.folder / name)
        return kept

    def finish(self, stale: Callable[[str], bool] = lambda name: True) -> None:
        """Remove what earlier runs wrote and this one did not, as far as `stale` says so of its name."""
        for name in self._known.keys() - self._written.keys():
            if stale(name) and self.owns(name):
                (self.folder / name).unlink()
            else:
                self.keep(name)
        for parent in sorted({(self.folder / name).parent for name in self._known} | {self.folder}, reverse=True):
            remove_scratch(parent)
            if parent != self.folder:
                with suppress(OSError):  # it still holds files
                    parent.rmdir()
        write_file(self._ledger, "\n".join(map(json.dumps, sorted(self._written.items()))))


def written_by(command: str, files: Iterable[Path]) -> set[Path]:
    """Those of the files that the command wrote, and so must not take for input."""
    folders: dict[Path, OutputFolder | None] = {}

    def owned(file: Path, parent: Path) -> bool:
        if parent not in folders:
            folders[parent] = OutputFolder(parent, command) if (parent / f"{LEDGER}{command}").exists() else None
        return (output := folders[parent]) is not None and output.owns(file.relative_to(parent))

    return {file for file in files if any(owned(file, parent) for parent in file.parents)}
