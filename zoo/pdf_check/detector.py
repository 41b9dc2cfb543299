"""The checks of a PDF page, as one detector."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ...datamodules.images.page import Page
from ...datamodules.images.pdf.drawing import IMAGE, opened
from ...datamodules.images.pdf.geometry import Frame
from ..baselines.training_free import TrainingFree
from ..prediction import MAX_REGIONS, Finding, Prediction
from .covers import covered_text
from .fonts import odd_fonts
from .overprints import overprinted_text
from .patches import covered_scan, typed_amounts
from .revisions import revised_content
from .sheet import Clue, Note, Sheet

_MARGIN = 1.5  # points around a finding
_MOST_NOTES = 5


def check_pdf(page: Page) -> Prediction:
    """The score is that of the strongest finding, or 0."""
    heatmap, origin = np.zeros(page.shape, np.float32), page.origin
    if origin is None or origin.to_pixels is None:
        return Prediction(0.0, heatmap, obstacle="This check reads only PDF files, and this page is not from one.")
    frame = Frame(origin.to_pixels, page.shape)
    with opened(origin.data, "the PDF") as document:
        sheet = Sheet(document[origin.number - 1])
        remarks = list(
            itertools.chain(
                covered_text(sheet),
                overprinted_text(sheet),
                odd_fonts(sheet),
                covered_scan(sheet, page.bare, frame),
                revised_content(sheet, document, origin.data, origin.number - 1),
                _unexamined_pictures(sheet),
            )
        )
        if not any(isinstance(one, Clue) for one in remarks):
            remarks += typed_amounts(sheet)
    clues = sorted(dict.fromkeys(one for one in remarks if isinstance(one, Clue)), key=lambda clue: -clue.score)
    findings = [_finding(clue, frame) for clue in clues[:MAX_REGIONS]]
    for finding in reversed(findings):
        left, top, right, bottom = finding.box
        heatmap[top:bottom, left:right] = finding.score
    notes = list(dict.fromkeys(one for one in remarks if isinstance(one, Note)))[:_MOST_NOTES]
    return Prediction(findings[0].score if findings else 0.0, heatmap, findings=findings, notes=notes)


def _unexamined_pictures(sheet: Sheet) -> Iterator[Note]:
    largest = max((item.rect.area for item in sheet.drawing.items if item.kind == IMAGE), default=0)
    if not sheet.scan and largest > 0.1 * sheet.drawing.rect.area:
        yield "The page is mostly text, so its large picture was not examined. To have it judged, give it as a file."


def _finding(clue: Clue, frame: Frame) -> Finding:
    rect = clue.rect.grown(_MARGIN)
    beside = (
        "" if (rect.moved(frame.to_pixels) & frame.rect).area else " It lies beside the picture that is shown here."
    )
    return Finding(clue.kind, clue.text + beside, frame.box(rect), clue.score)


class PdfCheck(TrainingFree):
    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        return [check_pdf(page) for page in pages]
