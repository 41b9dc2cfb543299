"""`predict`'s report: a row for every page, and the evidence of the most suspect ones."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...datamodules.common.outputs import OutputFolder
from ...datamodules.images.page import Page
from ...zoo.detector import Detector
from ...zoo.prediction import Prediction
from .evidence import FileEvidence, PageEvidence, about, render
from .pictures import thumbnail

REPORT = "report.html"
MOST_PAGES, MOST_BYTES = 60, 24 * 10**6
"""Of evidence within the report, so that it opens at once. Other suspect pages get a file each."""


@dataclass
class _Row:
    name: str
    page: PageEvidence
    """Without pictures."""
    thumbnail: str | None = None
    link: str | None = None

    @property
    def suspect(self) -> bool:
        return any(answer.suspect for answer in self.page.answers)


@dataclass(order=True)
class _Shown:
    rank: tuple[float, int]
    """An earlier page wins a tie."""
    row: _Row = field(compare=False)
    page: PageEvidence = field(compare=False)

    @property
    def size(self) -> int:
        pictures = self.page.picture and self.page.picture.uri, *(answer.layer for answer in self.page.answers)
        return sum(len(uri or "") for uri in pictures)


class Report:
    def __init__(self, detectors: Mapping[str, Detector], output: OutputFolder) -> None:
        self._about, self._output = about(detectors), output
        self._rows: list[_Row] = []
        self._shown: list[_Shown] = []  # a heap
        self._outranked = -1.0  # no page up to this rank gets a place any more

    def add(self, name: str, evidence: PageEvidence, page: Page, found: Mapping[str, Prediction]) -> None:
        """`name` is fit for a file, and no other page has it."""
        self._rows.append(row := _Row(name, evidence))
        if suspecting := [answer for answer in evidence.answers if answer.suspect]:
            row.thumbnail = thumbnail(page, next((mark.box for one in suspecting for mark in one.marks), None))
        if evidence.lead.rank > self._outranked:
            row.link = f"#page-{name}"
            shown = _Shown((evidence.lead.rank, -len(self._rows)), row, evidence.with_pictures(page, found))
            heapq.heappush(self._shown, shown)
            self._make_room()
        elif row.suspect:
            self._write_apart(row, evidence.with_pictures(page, found))

    def _make_room(self) -> None:
        while len(self._shown) > (MOST_PAGES if sum(shown.size for shown in self._shown) <= MOST_BYTES else 1):
            least = heapq.heappop(self._shown)
            self._outranked, least.row.link = least.rank[0], None
            if least.row.suspect:
                self._write_apart(least.row, least.page)

    def _write_apart(self, row: _Row, page: PageEvidence) -> None:
        row.link = f"evidence/{row.name}.html"
        file = FileEvidence(page.title, [page])
        self._output.write(row.link, render("page.html", file=file, about=self._about, report=f"../{REPORT}"))

    def write(self, unread: Mapping[str, str], passed_over: Mapping[str, str]) -> None:
        """Both take a file's or page's name to the reason."""
        pages = defaultdict(list)
        for row in self._rows:
            pages[row.page.file].append(row.page)
        files = [FileEvidence(name, its_pages) for name, its_pages in pages.items()]
        shown = sorted(self._shown, reverse=True)
        content = render(
            REPORT,
            about=self._about,
            files=files,
            counts=Counter(file.level for file in files),
            rows=sorted(self._rows, key=lambda row: -row.page.lead.rank),
            shown=[(one.row.name, FileEvidence(one.page.title, [one.page])) for one in shown],
            unread=unread,
            passed_over=passed_over,
        )
        self._output.write(REPORT, content)
