"""Choosing the detectors that suit a page."""

import json
import math
import threading
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Literal, Self

import torch

from ...datamodules.common.errors import HubError, unknown
from ...datamodules.common.files import read_json
from ...datamodules.common.hashing import digest
from ...datamodules.common.progress import log
from ...datamodules.images.metadata import metadata_notes
from ...datamodules.images.page import Page
from ..baselines.training_free import TrainingFree
from ..baselines.zero import find_grid_breaks
from ..copy_move.search import find_copies
from ..detector import Detector
from ..pdf_check import check_pdf
from ..prediction import Prediction
from ..registry import SHIPPED
from ..subjects import check_kind, subject_of
from ..weights.folder import CARD_FILE
from ..weights.loading import load, split_options
from .networks import Reading, as_network_sees, read_together
from .panels import PANELS
from .weighing import weigh

EVIDENCE = ("traces", "copies", "grid", "pdf")
_LARGEST_FOR_GRID = 4_000_000  # pixels; the test is slow
_loading = threading.Lock()


def suited_evidence(page: Page, subject: str) -> set[str]:
    suited = {"pdf"} if page.from_pdf else set()
    if not page.born_digital:
        suited |= {"traces", "copies"}
    # A last JPEG lays its own grid over everything, and blank paper shows none.
    if subject == "photos" and page.bare.table is None and math.prod(page.shape) <= _LARGEST_FOR_GRID:
        suited.add("grid")
    return suited


class Auto(TrainingFree):
    test_options: ClassVar[dict[str, Any]] = {"kind": "documents"}

    def __init__(self, evidence: str = "all", kind: Literal["any", "documents", "photos"] = "any") -> None:
        """
        Args:
            evidence: `all`, or some of traces, copies, grid and pdf, joined by `+`.
            kind: What the pages are. `any` decides for each.
        """
        super().__init__()
        self.kind, self.evidence = check_kind(kind), EVIDENCE if evidence == "all" else str(evidence).split("+")
        if strange := set(self.evidence) - set(EVIDENCE):
            raise unknown("evidence", min(strange), EVIDENCE)
        self._precision = "auto"
        self._members: dict[str, Detector | str] = {}
        """Each network once it was needed, or why it is missing. They are no submodules, so none is saved."""
        self._panels = {subject: panel for subject, panel in PANELS.items() if kind in ("any", subject)}
        names = [name for panel in self._panels.values() for name in panel.networks if "traces" in self.evidence]
        self._cards = {name: read_json(SHIPPED / split_options(name)[0] / CARD_FILE) for name in names}
        self._describe()

    def _describe(self) -> None:
        cards = self._cards.values()
        self.card.sources = sorted({source for card in cards for source in card["sources"]})
        licences = [f"{card['detector']}: {card['licence']}" for card in cards]
        self.card.licence = "; ".join(licences) or self.card.licence
        self.card.about = {
            "limits": "It misses most edits that were printed and scanned again, much reduced, or made in digital "
            "text before it became a picture. Its false alarms were set on a few hundred pages."
        }

    def ready(self, device: str | torch.device | None = None, precision: str = "auto") -> Self:
        self._precision, self._members = precision, {}
        return super().ready(device, precision)

    def digest(self) -> str:
        members = {name: [card[key] for key in ("digest", "config", "threshold")] for name, card in self._cards.items()}
        panels = {subject: asdict(panel) for subject, panel in self._panels.items()}
        return digest(json.dumps([super().digest(), members, panels], sort_keys=True).encode())

    def _member(self, name: str) -> Detector | str:
        with _loading:
            if name not in self._members:
                try:
                    self._members[name] = load(SHIPPED / name, device=str(self.device), precision=self._precision)
                except HubError as error:
                    self._members[name] = note = f"Judged without {split_options(name)[0]}: {error}."
                    log.warning("%s", note)
            return self._members[name]

    def _read(self, page: Page, subject: str) -> tuple[Reading | None, list[str]]:
        """Also gives why any network is missing."""
        found, missing = {}, []
        for name in PANELS[subject].networks:
            if isinstance(member := self._member(name), str):
                missing.append(member)
            else:
                seen = as_network_sees(page, subject, name)
                found[name] = replace(member.analyse([seen])[0], threshold=member.card.threshold)
        return read_together(PANELS[subject], found, page.shape) if found else None, missing

    def _judge(self, page: Page) -> Prediction:
        bare = page.bare  # what a PDF draws over a scan is for the PDF check, and would only mislead the others
        subject = "documents" if page.born_digital else subject_of(bare.pixels, self.kind)
        suited = suited_evidence(page, subject) & set(self.evidence)
        checks = {"pdf": check_pdf(page)} if "pdf" in suited else {}
        if "grid" in suited:  # cropping and saving again leaves foreign grids in authentic pictures too
            checks["grid"] = find_grid_breaks(bare, with_foreign=False)
        reading, missing = self._read(bare, subject) if "traces" in suited else (None, [])
        copies = find_copies(bare, subject) if "copies" in suited else None
        found = weigh(page.shape, subject, PANELS[subject], reading, copies, checks)
        notes = [*metadata_notes(page), *missing, *(note for check in checks.values() for note in check.notes)]
        obstacle = None if found.details["evidence"] else "None of the kinds of evidence at hand suits this page."
        details = found.details | ({"missing": missing} if missing else {})
        return replace(found, notes=notes, details=details, obstacle=obstacle)

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [self._judge(page) for page in pages]
