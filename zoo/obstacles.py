"""Why a page cannot be judged."""

from ..datamodules.images.page import Page
from .prediction import Prediction

_SMALLEST_SIDE = 32


def find_obstacle(page: Page, found: Prediction, subject: str | None) -> str | None:
    if min(page.shape) < _SMALLEST_SIDE:
        return f"The picture is too small: it needs at least {_SMALLEST_SIDE} pixels on each side."
    return None
