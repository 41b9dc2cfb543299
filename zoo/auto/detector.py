"""Choosing the detectors that suit a page."""

import json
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
from ..baselines.noise import find_smooth_areas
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
from .networks import Reading, as_networks_see, read_together
from .panels import PANELS
from .weighing import weigh

EVIDENCE = ("traces", "copies", "noise", "grid", "pdf")
_LARGEST_FOR_GRID = 4_000_000
_loading = threading.Lock()


class Auto(TrainingFree):
    test_options: ClassVar[dict[str, Any]] = {"kind": "documents"}

    def __init__(self, evidence: str = "all", kind: Literal["any", "documents", "photos"] = "any") -> None:
        """
        Args:
            evidence: `all`, or some of traces, copies, noise, grid and pdf, joined by `+`.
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

    def _read(self, page: Page, subject: str, notes: list[str]) -> Reading | None:
        seen, found = as_networks_see(page, subject), {}
        for name in PANELS[subject].networks:
            if isinstance(member := self._member(name), str):
                notes.append(member)
            else:
                found[name] = replace(member.analyse([seen])[0], threshold=member.card.threshold)
        return read_together(PANELS[subject], found, page.shape) if found else None

    def _suited(self, page: Page, subject: str) -> set[str]:
        suited = {"pdf"} if page.from_pdf else set()
        if not page.born_digital:
            suited |= {"traces", "copies"}
            if subject == "documents":  # a photograph's sky or blurred ground is smooth by nature
                suited.add("noise")
            elif page.bare.table is None and page.shape[0] * page.shape[1] <= _LARGEST_FOR_GRID:
                suited.add("grid")  # a last JPEG lays its own grid over everything
        return suited & set(self.evidence)

    def _judge(self, page: Page) -> Prediction:
        # What a PDF draws over a scan is for the PDF check, and would only mislead the others.
        bare, notes = page.bare, metadata_notes(page)
        subject = "documents" if page.born_digital else subject_of(bare.pixels, self.kind)
        suited = self._suited(page, subject)
        runs = {"noise": (find_smooth_areas, bare), "grid": (find_grid_breaks, bare), "pdf": (check_pdf, page)}
        tests = {name: test(seen) for name, (test, seen) in runs.items() if name in suited}
        reading = self._read(bare, subject, notes) if "traces" in suited else None
        copies = find_copies(bare, subject) if "copies" in suited else None
        notes += [note for found in tests.values() for note in found.notes]
        found = weigh(page.shape, subject, PANELS[subject], reading, copies, tests)
        if not found.details["evidence"]:
            return replace(found, notes=notes, obstacle="None of the kinds of evidence at hand suits this page.")
        return replace(found, notes=notes, obstacle=tests["pdf"].obstacle if page.born_digital else None)

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [self._judge(page) for page in pages]
