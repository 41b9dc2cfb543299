"""Fitting all of `finetune` into its minutes and a quarter more, or one minute more if that is longer."""

import time

from ...datamodules.common.errors import FileError
from ...datamodules.images.page import Page
from ...datamodules.images.reading import read_page
from ...datamodules.manifests.samples import Sample
from ...datamodules.training.whole_pages import FEWEST_IN_A_HURRY
from ...zoo.detector import Detector

_UNCLOCKED = 15
"""Seconds for starting Python, the last validation and saving."""
_COMPARING, _CALIBRATING = 0.6, 0.35
"""Their shares of the time beyond training. What else is needed comes out of training."""
_PAGES_PER_FORGERY = 6
"""What a forgery costs to compare on: it is made, and two models judge and score it and its twin."""
_PART = 1024


def _seconds_to_judge(detector: Detector, page: Page) -> float:
    started = time.monotonic()
    detector.detect(page)
    return time.monotonic() - started


def seconds_per_page(detector: Detector, sample: Sample) -> float:
    """To read one page and judge it. A large page's time is estimated from two parts of it."""
    try:
        started = time.monotonic()
        page = read_page(sample.image, sample.page)
    except FileError:
        return 0
    reading, (height, width) = time.monotonic() - started, page.shape
    detector.detect(corner := page.crop((0, 0, 64, 64)))  # the first call prepares the network
    if (parts := height * width / _PART**2) < 2:
        return reading + _seconds_to_judge(detector, page)
    fixed, part = (_seconds_to_judge(detector, one) for one in (corner, page.crop((0, 0, _PART, _PART))))
    return reading + fixed + parts * max(part - fixed, 0)


class Clock:
    def __init__(self, minutes: float) -> None:
        self._started, self._training = time.monotonic(), 60 * minutes
        self._extra = max(self._training / 4, 60) - _UNCLOCKED
        self.calibration_pass = _CALIBRATING * self._extra / 2
        """Seconds for the forged validation pages, and as many for the authentic ones."""

    def forgeries_to_compare(self, per_page: float) -> int:
        return max(int(_COMPARING * self._extra / (_PAGES_PER_FORGERY * max(per_page, 1e-6))), 1)

    def training_seconds(self, per_page: float, scoring: float) -> float:
        """What is left now, given how long `scoring` one model takes; but at least a quarter of what was asked."""
        calibrating = 2 * max(self.calibration_pass, 1.5 * per_page * FEWEST_IN_A_HURRY)
        left = self._training + self._extra - (time.monotonic() - self._started) - calibrating - scoring
        return min(max(left, self._training / 4), self._training)
