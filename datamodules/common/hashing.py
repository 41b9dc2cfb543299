"""Facts about files, remembered until the file changes."""

import hashlib
import itertools
import os
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

import platformdirs

from .errors import FileError
from .files import container, describe, read_bytes
from .progress import tracked_map

# A file written this recently could change again without its timestamps moving.
_SETTLING_SECONDS = 2
_FACTS_PER_COMMIT = 5000  # what a killed run loses at most


def _connect() -> sqlite3.Connection:
    schema = "CREATE TABLE IF NOT EXISTS facts (name, locator, stamp, value, PRIMARY KEY (name, locator))"
    folder = Path(os.environ.get("FORGERYZOO_CACHE") or platformdirs.user_cache_dir("forgeryzoo"))
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        database = sqlite3.connect(folder / "facts.sqlite", timeout=120)
        database.execute(schema)
    except (OSError, sqlite3.Error):  # cluster nodes often have a read-only home
        database = sqlite3.connect(":memory:")
        database.execute(schema)
    return database


def file_facts(
    name: str, locators: Iterable[str], compute: Callable[[str], bytes], description: str
) -> dict[str, bytes | FileError]:
    """`compute(locator)` for each file, or the error that it raised. `name` must identify `compute`."""
    facts: dict[str, bytes | FileError] = {}
    missing: list[tuple[str, bytes, str | None]] = []

    def attempt(locator: str) -> bytes | FileError:
        try:
            return compute(locator)
        except FileError as error:
            return error

    with closing(_connect()) as database:
        for locator in dict.fromkeys(locators):
            try:
                status = os.stat(container(locator))
            except OSError as error:
                facts[locator] = FileError(locator, describe(error))
                continue
            key = os.fsencode(os.path.abspath(locator))
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
            query = "SELECT value FROM facts WHERE name = ? AND locator = ? AND stamp = ?"
            if row := database.execute(query, (name, key, stamp)).fetchone():
                facts[locator] = row[0]
            else:
                settled = time.time() - status.st_ctime > _SETTLING_SECONDS
                missing.append((locator, key, stamp if settled else None))
        pending = [locator for locator, _, _ in missing]
        computed = zip(missing, tracked_map(attempt, pending, description), strict=True)
        for batch in itertools.batched(computed, _FACTS_PER_COMMIT):
            facts.update((locator, fact) for (locator, _, _), fact in batch)
            rows = [(name, key, stamp, fact) for (_, key, stamp), fact in batch if stamp and isinstance(fact, bytes)]
            with suppress(sqlite3.Error), database:  # a full disk costs only the cache
                database.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?)", rows)
    return facts


def digest(content: bytes) -> str:
    """The content hash used everywhere: the first 128 bits of SHA-256, in hex."""
    return hashlib.sha256(content).hexdigest()[:32]


def content_hashes(locators: Iterable[str]) -> dict[str, str]:
    """The digest of each file. Those that cannot be read are left out."""
    facts = file_facts("digest", locators, lambda locator: digest(read_bytes(locator)).encode(), "Hashing")
    return {locator: value.decode() for locator, value in facts.items() if isinstance(value, bytes)}
