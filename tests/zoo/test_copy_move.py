"""Copies within pages and photographs, and the repeats that are none."""

import cv2
import numpy as np
import pytest
from scenes import COPY, SOURCE, digital_page, photograph, scan, with_copy

from forgeryzoo import zoo
from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.datamodules.images.page import Page
from forgeryzoo.datamodules.images.reading import read_page
from helpers import SHARED, needs_shared


def overlap(box, window):
    one, other = np.zeros((2, 600, 600), bool)
    one[box[1] : box[3], box[0] : box[2]] = other[window] = True
    return (one & other).sum() / (one | other).sum()


@pytest.fixture(scope="module")
def detector():
    return zoo.load("copy-move")


@pytest.mark.parametrize("clipped", [False, True])
@pytest.mark.parametrize("quality", [None, 90])
def test_links_copied_text_to_its_source_and_passes_the_page_without_it(detector, clipped, quality):
    assert detector.detect(compress(scan(clipped), quality)).verdict == "no evidence"
    found = detector.detect(compress(with_copy(scan(clipped)), quality))
    (finding,) = found.findings
    assert (found.verdict, finding.kind) == ("forged", "copy")
    upper, lower = sorted([finding.box, finding.source], key=lambda box: box[1])
    assert min(overlap(upper, SOURCE), overlap(lower, COPY)) > 0.6
    assert (found.heatmap[COPY] > 0.5).mean() > 0.6


@pytest.mark.parametrize(
    ("angle", "scale", "mirror", "change"),
    [(0, 1, 1, "picture."), (40, 1, 1, "was turned."), (0, 1.25, 1, "was scaled."), (0, 1, -1, "was mirrored.")],
)
def test_outlines_a_clone_however_it_was_placed(detector, angle, scale, mirror, change):
    pixels, source = photograph(), cv2.circle(np.zeros((256, 320), np.uint8), (70, 80), 35, 1, -1)
    linear = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2] * (mirror, 1)
    transform = np.c_[linear, (221, 163) - linear @ (70, 80)]
    copy = cv2.warpAffine(source, transform, (320, 256), flags=cv2.INTER_NEAREST) > 0
    pixels[copy] = cv2.warpAffine(pixels, transform, (320, 256), flags=cv2.INTER_CUBIC)[copy]
    found = detector.detect(compress(pixels, 92))
    truth, marked = copy | (source > 0), found.heatmap > 0.5
    assert 2 * (truth & marked).sum() / (truth.sum() + marked.sum()) > 0.88
    assert found.findings[0].text.replace("the other.", "picture.").endswith(change)


def test_passes_a_photograph_without_a_clone(detector):
    found = detector.detect(compress(photograph(), 92))
    assert (found.verdict, found.regions) == ("no evidence", [])


def test_the_lines_of_a_table_are_no_copies_and_do_not_widen_one(detector):
    pixels = scan()
    pixels[38::41] = pixels[:, 10::90] = 40
    assert not detector.detect(compress(pixels, 92)).regions
    pixels[45:75, 290:360] = pixels[45:75, 20:90]
    (finding,) = detector.detect(compress(pixels, 92)).findings
    assert finding.box[2] - finding.box[0] < 100


@pytest.mark.parametrize("seed", [6, 10, 14, 24])
def test_clean_print_is_no_copy(detector, seed):
    assert not detector.detect(compress(render_page(np.random.default_rng(seed)), 90)).regions


@pytest.mark.parametrize(
    "page",
    [Page(digital_page()), compress(digital_page(), 85), Page(np.tile(photograph((37, 43)), (10, 10, 1)))],
    ids=["digital", "digital as JPEG", "pattern"],
)
def test_abstains_where_repeats_are_natural(detector, page):
    found = detector.detect(page)
    assert (found.verdict, found.regions) == ("cannot judge", [])


@needs_shared
def test_finds_a_number_that_a_person_copied(detector):
    found = detector.detect(SHARED / "rtm/JPEGImages/cpmv_0001.jpg")
    truth = read_page(SHARED / "rtm/SegmentationClass/cpmv_0001.png").pixels[..., 0] > 0
    assert found.forged
    assert (found.heatmap[truth] > 0.5).mean() > 0.6
