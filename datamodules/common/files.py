"""Finding, reading and writing files.

A *locator* is a path, or `FOLDER/data.mdb::KEY` for an entry of an LMDB.
"""

import errno
import functools
import json
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import FileError

PathLike = str | os.PathLike[str]

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .tif .tiff .webp .avif .heic .heif .bmp .gif .pdf".split()  # noqa: SIM905
)
NOT_UTF8 = "not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
MAX_FILE_BYTES = 2 << 30
LEDGER = ".forgeryzoo-wrote-"
_SCRATCH = ".forgeryzoo-scratch-"
_LMDB_MARK = ".mdb::"
_lmdb_lock = threading.Lock()


def is_clutter(name: str) -> bool:
    """What operating systems and archivers leave behind."""
    return name.startswith(".") or name.lower() in ("__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini")


def all_files(folder: PathLike, on_error: Callable[[OSError], object] | None = None) -> list[Path]:
    """Every file below `folder` but clutter, sorted. `on_error` hears of each folder that cannot be listed."""
    found: list[Path] = []
    ancestors = {os.fspath(folder): {os.path.realpath(folder)}}
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        above = ancestors.pop(parent)
        real = {name: os.path.realpath(os.path.join(parent, name)) for name in folders}
        # A link to a folder above itself would be walked for ever.
        folders[:] = [name for name in folders if not is_clutter(name) and real[name] not in above]
        ancestors.update({os.path.join(parent, name): above | {real[name]} for name in folders})
        found += [Path(parent, name) for name in names if not is_clutter(name)]
    return sorted(found, key=Path.as_posix)


def find_files(folder: PathLike, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Every file below `folder` with one of the suffixes, in any case, sorted."""
    return [file for file in all_files(folder) if file.suffix.lower() in suffixes]


def container(locator: str) -> str:
    """The file on disk that holds a locator's bytes."""
    path, mark, _ = locator.partition(_LMDB_MARK)
    return path + ".mdb" if mark else locator


@functools.cache
def _open_lmdb(path: str) -> Any:
    import lmdb

    try:
        return lmdb.open(path, subdir=False, readonly=True, lock=False, readahead=False)
    except lmdb.Error as error:
        raise FileError(path, "not a readable LMDB; download it again") from error


def read_bytes(locator: PathLike) -> bytes:
    locator = os.fspath(locator)
    if _LMDB_MARK in locator:
        with _lmdb_lock:  # a process may open an LMDB only once
            database = _open_lmdb(os.path.realpath(container(locator)))
        with database.begin() as transaction:
            value = transaction.get(locator.partition(_LMDB_MARK)[2].encode())
        if value is None:
            raise FileError(locator, "no such key in the LMDB")
        return bytes(value)
    try:
        if os.path.getsize(locator) > MAX_FILE_BYTES:
            raise FileError(locator, f"larger than the limit of {MAX_FILE_BYTES >> 30} GiB; split it")
        return Path(locator).read_bytes()
    except OSError as error:
        raise FileError(locator, describe(error)) from error


def describe(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file; check the path"
    return (error.strerror or "cannot be read").lower()


def read_text(path: PathLike) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(path, NOT_UTF8) from error


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FileError(path, f"not valid JSON (line {error.lineno}: {error.msg})") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes `path`'s place only if the block finishes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_SCRATCH}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise FileError(path, "the disk is full; free some space and run the command again") from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch(folder: Path) -> None:
    """What a killed run left half written."""
    for scratch in folder.glob(f"{_SCRATCH}*"):
        scratch.unlink(missing_ok=True)


def as_bytes(content: bytes | str) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def write_file(path: PathLike, content: bytes | str) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(as_bytes(content))


def check_format(path: PathLike, stored: Any, name: str, version: int) -> None:
    """Refuse a stored object of another kind, or from a later release."""
    if not isinstance(stored, dict) or stored.get("format") != name:
        raise FileError(path, f"not a {name} file")
    if stored.get("version") not in range(1, version + 1):
        raise FileError(path, f"format version {stored.get('version')} is unknown here; upgrade forgeryzoo")
