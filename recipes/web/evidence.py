"""What the templates show: of each detector's answer, of a page, and of a whole file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...datamodules.common.markup import templates
from ...datamodules.images.overlay import HEAT
from ...datamodules.images.page import Page
from ...zoo.detector import Detector
from ...zoo.prediction import Prediction
from . import marks, pictures
from .marks import Mark

LEVELS = ("clear", "unjudged", "close", "forged")
"""The three verdicts, with `no evidence` split in two, by how much they ask for attention."""
_TINTS = {"forged": HEAT, "close": (225, 135, 0), "clear": (20, 105, 220)}


@dataclass(frozen=True)
class Answer:
    """One detector's answer for one page."""

    model: str
    level: str
    score: float
    threshold: float
    obstacle: str | None
    notes: Sequence[str]
    marks: Sequence[Mark] = ()
    unmarked: int = 0
    """Weaker places, which would only crowd the page."""
    page_wide: bool = False
    layer: str | None = None

    @property
    def suspect(self) -> bool:
        return self.level in ("forged", "close")

    @property
    def rank(self) -> float:
        return 2 * LEVELS.index(self.level) + self.score

    @property
    def figures(self) -> tuple[str, str]:
        """The score and the threshold, with enough digits to tell them apart."""
        digits = next((n for n in range(3, 9) if round(self.score, n) != round(self.threshold, n)), 3)
        return f"{self.score:.{digits}f}", f"{self.threshold:.{digits}f}"


def _answer(model: str, found: Prediction, shape: tuple[int, int]) -> Answer:
    if found.obstacle:
        return Answer(model, "unjudged", 0, 0, found.obstacle, found.notes)
    level = "forged" if found.forged else "close" if found.close else "clear"
    places = marks.gather(findings := marks.findings_of(found))
    shown, page_wide = places[: marks.MOST_MARKS], bool((marks.coverage(findings, shape) > 0).mean() > 0.7)
    return Answer(
        model, level, found.score, found.threshold, None, found.notes, shown, len(places) - len(shown), page_wide
    )


@dataclass(frozen=True)
class PageEvidence:
    file: str
    number: int
    of: int
    """The number of pages in the file."""
    shape: tuple[int, int]
    answers: Sequence[Answer]
    """The first gives the verdict, and the others are for comparison."""
    picture: pictures.Picture | None = None

    @classmethod
    def describe(cls, file: str, number: int, of: int, page: Page, found: Mapping[str, Prediction]) -> "PageEvidence":
        return cls(file, number, of, page.shape, [_answer(model, one, page.shape) for model, one in found.items()])

    def with_pictures(self, page: Page, found: Mapping[str, Prediction]) -> "PageEvidence":
        def layered(answer: Answer) -> Answer:
            if answer.obstacle:
                return answer
            if (heatmap := found[answer.model].heatmap) is None:
                heatmap = marks.coverage(found[answer.model].findings, page.shape)
            return replace(answer, layer=pictures.layer(heatmap, _TINTS[answer.level]))

        return replace(self, answers=list(map(layered, self.answers)), picture=pictures.own_pixels(page))

    @property
    def lead(self) -> Answer:
        return self.answers[0]

    @property
    def title(self) -> str:
        return self.file + (f", page {self.number}" if self.of > 1 else "")


@dataclass(frozen=True)
class FileEvidence:
    name: str
    pages: Sequence[PageEvidence] = ()
    error: str | None = None
    """Why it has no pages."""

    @cached_property
    def ranked(self) -> list[PageEvidence]:
        return sorted(self.pages, key=lambda page: -page.lead.rank)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(page.lead.level for page in self.pages)

    @property
    def level(self) -> str:
        """One flagged page flags the file. It cannot be judged only if none of its pages can."""
        return next((level for level in ("forged", "close", "clear", "unjudged") if self.counts[level]), "unread")

    def at(self, level: str) -> list[PageEvidence]:
        return [page for page in self.ranked if page.lead.level == level]

    @property
    def dissenters(self) -> list[str]:
        """The other detectors that flag a file which the verdict does not."""
        flagging = (answer.model for page in self.pages for answer in page.answers if answer.level == "forged")
        return [] if self.level == "forged" else list(dict.fromkeys(flagging))

    @property
    def notes(self) -> dict[str, list[int]]:
        """Each note once, with the pages that it is about."""
        found = defaultdict(list)
        for page in self.pages:
            for note in dict.fromkeys(note for answer in page.answers for note in answer.notes):
                found[note].append(page.number)
        return found


def about(detectors: Mapping[str, Detector]) -> dict[str, dict[str, str | None]]:
    return {name: {"purpose": one.purpose, "limits": one.card.about.get("limits")} for name, one in detectors.items()}


def render(template: str, **values: Any) -> str:
    environment = templates(Path(__file__).parent / "templates")
    environment.globals["marks"] = marks
    return environment.get_template(template).render(**values)
