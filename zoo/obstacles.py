"""Why a page cannot be judged, or less surely than others."""

from ..datamodules.images.page import Page
from .prediction import Prediction
from .subjects import document_likeness

_SMALLEST_SIDE = 32
_HOPELESS_QUALITY, _WEAK_QUALITY = 30, 80
_STANDARD_STEP = 16.19  # the mean of the 4 by 4 lowest steps in libjpeg's table at quality 50
_SURELY_PHOTOGRAPH, _SURELY_DOCUMENT = 0.12, 0.8
_STRONG_ODDS = 20


def _quality(page: Page) -> int:
    """The libjpeg quality that is about as coarse as the page's last compression."""
    if page.table is None:
        return 100
    scale = float(page.table[:4, :4].mean()) / _STANDARD_STEP
    return round(100 - 50 * scale if scale < 1 else 50 / scale)


def _is_strong(found: Prediction) -> bool:
    return found.score * (1 - found.threshold) > _STRONG_ODDS * found.threshold * (1 - found.score)


def find_obstacle(page: Page, found: Prediction, subject: str | None) -> str | None:
    """`subject` is what the weights were made for, if that is known."""
    if min(page.shape) < _SMALLEST_SIDE:
        return f"The picture is too small: it needs at least {_SMALLEST_SIDE} pixels on each side."
    if subject and not _is_strong(found):
        if page.born_digital:
            return "This PDF page is born digital, so its pixels hold no traces. Use auto or pdf-check."
        likeness = document_likeness(page.pixels)
        if subject == "documents" and likeness < _SURELY_PHOTOGRAPH:
            return "This looks like a photograph, and the model was made for documents. Use auto."
        if subject != "documents" and likeness > _SURELY_DOCUMENT:
            return "This looks like a document, and the model was made for photographs. Use auto."
    if not found.forged and (quality := _quality(page)) <= _HOPELESS_QUALITY:
        return f"The picture is too coarsely compressed (JPEG quality about {quality}) to keep traces of an edit."
    return None


def find_caveats(page: Page, found: Prediction) -> list[str]:
    if found.verdict != "no evidence" or (quality := _quality(page)) > _WEAK_QUALITY:
        return []
    return [
        f"The picture was last saved at a JPEG quality of about {quality}, so the traces of an earlier edit "
        "may be too weak to judge. Ask for the original file."
    ]
