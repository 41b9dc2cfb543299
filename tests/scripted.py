"""A detector whose answer is set by the page's width, so that a test can ask for any kind of evidence."""

import threading

import numpy as np
from PIL import Image

from forgeryzoo.zoo import Detector, Prediction
from forgeryzoo.zoo.prediction import Finding
from helpers import HOSTILE, encoded, picture

HEIGHT = 1800
EDIT, SOURCE, COVER = (200, 1700, 260, 1730), (40, 1500, 100, 1530), (30, 100, 130, 130)
CASES = ("clear", "close", "forged", "unjudged", "explained", "broken")
_WIDTH = 300


def pixels_of(case):
    return np.repeat(picture(0, (HEIGHT // 10, _WIDTH + CASES.index(case))), 10, axis=0)


def jpeg_of(case):
    return encoded(pixels_of(case), "JPEG")


def pdf_of(*cases):
    first, *others = (Image.fromarray(pixels_of(case)) for case in cases)
    return encoded(first, "PDF", save_all=True, append_images=others)


class Scripted(Detector):
    purpose = "Answers that tests choose"

    def __init__(self):
        super().__init__()
        self.card.threshold, self.may_answer, self.calls = 0.9, threading.Event(), 0
        self.may_answer.set()

    def analyse(self, pages):
        self.calls += 1
        assert self.may_answer.wait(60)
        return list(map(self._answer, pages))

    def _answer(self, page):
        heatmap = np.zeros(page.shape, np.float32)
        heatmap[EDIT[1] : EDIT[3], EDIT[0] : EDIT[2]] = 0.8  # on every page, as real detectors' stray regions are
        findings = [
            Finding("copy", "This repeats another part of the page.", EDIT, 0.99, SOURCE),
            Finding("traces", "The grain does not fit.", (205, 1700, 262, 1728), 0.97),
            Finding("covered-text", f"A box covers the text “{HOSTILE}”.", COVER, 0.95),
            Finding("new-kind", "=1+1", (30, 600, 130, 630), 0.91),
        ]
        return {
            "clear": Prediction(0.3, heatmap),
            "close": Prediction(0.89999, heatmap),
            "forged": Prediction(0.95, heatmap),
            "unjudged": Prediction(0.99, heatmap, obstacle="The picture is too coarse."),
            "explained": Prediction(0.99, heatmap, findings=findings, notes=[f"It was saved by {HOSTILE}."]),
            "broken": Prediction(np.nan, heatmap * np.nan, details={"parts": [np.inf]}),
        }[CASES[page.shape[1] - _WIDTH]]
