"""Uploads on their way to the detectors: the limits, and the queue."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, ServiceUnavailable, UnprocessableEntity

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.images.page import Page
from ...datamodules.images.reading import Document
from ...zoo.detector import Detector
from ...zoo.prediction import Prediction
from ..judging import judge_page

type Presenter[T] = Callable[[str, int, int, Page, dict[str, Prediction]], T]
"""Takes the file's name, a page's number, the number of pages, the page, and each model's prediction."""


@dataclass(frozen=True)
class Limits:
    """The first three hold for one request, over all its files."""

    megabytes: int = 50
    pages: int = 20
    megapixels: int = 200
    queue: int = 4
    """Uploads being judged or waiting for their turn."""


class Outcome[T](NamedTuple):
    name: str
    pages: Sequence[T] = ()
    refusal: HTTPException | None = None


class _Allowance:
    """What is left of one request's limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._pages, self._pixels = limits, limits.pages, limits.megapixels * 10**6

    def pages_of(self, document: Document) -> Iterator[tuple[int, Page]]:
        if len(document) > self._pages:
            raise RequestEntityTooLarge(f"the upload has more than {self._limits.pages} pages; split it")
        self._pages -= len(document)
        for number in range(1, len(document) + 1):
            page = document.page(number)
            self._pixels -= page.shape[0] * page.shape[1]
            if self._pixels < 0:
                raise RequestEntityTooLarge(f"the upload has more than {self._limits.megapixels} megapixels; split it")
            yield number, page


class Queue:
    """All work runs on one thread: a network uses every core, and memory then stays in one pool."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._worker, self._places = limits, ThreadPoolExecutor(1), threading.Semaphore(limits.queue)

    def judge[T](
        self, uploads: Sequence[FileStorage], detectors: Mapping[str, Detector], present: Presenter[T]
    ) -> list[Outcome[T]]:
        allowance = _Allowance(self._limits)

        def outcome(upload: FileStorage) -> Outcome[T]:
            name = str(upload.filename)[:200]  # it is only ever shown
            try:
                document = Document(name, upload.read())
                pages = allowance.pages_of(document)
                return Outcome(
                    name, [present(name, n, len(document), one, judge_page(detectors, one)) for n, one in pages]
                )
            except RequestEntityTooLarge as error:
                return Outcome(name, refusal=RequestEntityTooLarge(error.description))  # its traceback holds a page
            except UserError as error:
                reason = error.reason if isinstance(error, FileError) else str(error)
                return Outcome(name, refusal=UnprocessableEntity(reason))

        if not self._places.acquire(blocking=False):
            raise ServiceUnavailable("the server is busy with other uploads; try again shortly", retry_after=2)
        try:
            return self._worker.submit(lambda: list(map(outcome, uploads))).result()
        finally:
            self._places.release()
