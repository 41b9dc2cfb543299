"""Progress bars and messages. Both go to stderr."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

log = logging.getLogger("forgeryzoo")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shows_bars() -> bool:
    return sys.stderr.isatty() and os.environ.get("LOCAL_RANK", "0") == "0"


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    if not shows_bars() or total == 0:
        return items
    from rich import progress
    from rich.console import Console

    return progress.track(items, description, total, console=Console(stderr=True), transient=True)


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T], workers: int | None = None) -> Iterator[R]:
    """Map in order, working only a few items ahead so that memory stays flat."""
    workers = min(usable_cores(), 16) if workers is None else workers
    if workers == 0:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def tracked_map[T, R](function: Callable[[T], R], items: Sequence[T], description: str) -> Iterable[R]:
    return track(in_threads(function, items), description, len(items))
