"""`auto`, its two tests of noise and grid, and the three answers."""

import json
import shutil

import numpy as np
import pytest
from scenes import COPY, SOURCE, photograph, scan, with_copy

from forgeryzoo import zoo
from forgeryzoo.datamodules.common.errors import HubError, UserError
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.datamodules.images.page import Page
from forgeryzoo.zoo.auto import detector as auto
from forgeryzoo.zoo.auto.networks import Reading, read_together
from forgeryzoo.zoo.auto.panels import PANELS
from forgeryzoo.zoo.auto.weighing import weigh
from forgeryzoo.zoo.copy_move.search import find_copies
from forgeryzoo.zoo.obstacles import find_caveats, find_obstacle
from forgeryzoo.zoo.prediction import Prediction
from forgeryzoo.zoo.registry import SHIPPED
from forgeryzoo.zoo.subjects import subject_of
from helpers import SHARED, needs_shared, put

PATCH = np.s_[96:192, 120:240]


@pytest.fixture
def offline(monkeypatch):
    """Gives the models that were asked for. Those that need the Hub fail as they would without a connection."""
    asked = []

    def load(model, **options):
        asked.append(model.name)
        if model.name not in PANELS["documents"].networks:
            raise HubError("could not fetch it")
        return zoo.load(model, **options)

    monkeypatch.setattr(auto, "load", load)
    return asked


def test_judges_a_document_with_reasons_and_without_the_models_for_photographs(offline, cli, tmp_path):
    cli("predict", "auto", put(tmp_path / "page.png", with_copy(scan())), "--out", tmp_path / "out")
    line = json.loads((tmp_path / "out/predictions.jsonl").read_text())
    assert line["verdict"] == "forged"
    assert "copy" in [finding["kind"] for finding in line["findings"]]
    assert set(line["details"]["evidence"]) == {"traces", "copies"}
    assert offline == list(PANELS["documents"].networks)


def test_goes_on_with_a_note_when_the_models_for_photographs_cannot_be_fetched(offline):
    detector, pixels = zoo.load("auto"), photograph()
    assert detector.detect(pixels).verdict == "no evidence"
    pixels[150:220, 200:290] = pixels[20:90, 30:120]
    found = detector.detect(pixels)
    assert found.forged
    assert all("Judged without" in note for note in found.notes)
    assert found.details["missing"] == found.notes
    assert len(found.notes) == len(offline) == len(PANELS["photos"].networks)


def test_uses_only_the_evidence_that_is_named():
    page = with_copy(scan())
    assert zoo.load("auto@evidence=copies+pdf").detect(page).details["evidence"].keys() == {"copies"}
    assert zoo.load("auto@evidence=pdf").detect(page).verdict == "cannot judge"
    with pytest.raises(UserError, match="copies"):
        zoo.load("auto@evidence=copy")


def test_digest_and_sources_follow_the_members(monkeypatch, tmp_path):
    before = zoo.create("auto")
    shutil.copytree(SHIPPED, tmp_path / "shipped", ignore=shutil.ignore_patterns("*.safetensors"))
    card = json.loads((SHIPPED / "diffnet/card.json").read_text())
    assert set(card["sources"]) < set(before.card.sources)
    monkeypatch.setattr(auto, "SHIPPED", tmp_path / "shipped")
    assert zoo.create("auto").digest() == before.digest()
    put(tmp_path / "shipped/diffnet/card.json", card | {"digest": "other weights"})
    assert zoo.create("auto").digest() != before.digest()


@pytest.mark.parametrize("suspected", [COPY, SOURCE])
def test_a_network_says_which_of_a_pair_is_the_copy(suspected):
    page, panel = Page(with_copy(scan())), PANELS["documents"]
    heatmap = np.zeros(page.shape, np.float32)
    heatmap[suspected] = 0.4
    found = weigh(page.shape, "documents", panel, Reading(heatmap, panel.draw - 1), find_copies(page, "documents"), {})
    (region,), (finding,) = found.regions, found.findings
    assert region.box == finding.box
    assert abs(region.box[1] - suspected[0].start) < 8


def test_regions_are_drawn_before_a_page_is_flagged_but_not_on_faint_suspicion():
    panel, heatmap = PANELS["documents"], np.zeros((200, 300), np.float32)
    heatmap[PATCH] = 0.9
    margins = panel.draw - 0.01, panel.draw + 0.01, panel.flag + 0.01
    found = [weigh(heatmap.shape, "documents", panel, Reading(heatmap, margin), None, {}) for margin in margins]
    assert [(len(one.regions), one.forged) for one in found] == [(0, False), (1, False), (1, True)]


@pytest.mark.parametrize(("side", "flagged"), [(0, False), (6, False), (60, True)])
def test_a_high_score_flags_a_document_only_with_a_region_to_show(side, flagged):
    panel, heatmap = PANELS["documents"], np.zeros((200, 300), np.float32)
    heatmap[:side, :side] = 0.9
    reading = read_together(panel, {"diffnet": Prediction(0.99, heatmap, 0.5)}, heatmap.shape)
    assert weigh(heatmap.shape, "documents", panel, reading, None, {}).forged == flagged


def test_a_flagged_page_always_has_a_reason():
    panel, heatmap = PANELS["documents"], np.zeros((200, 300), np.float32)
    found = weigh(heatmap.shape, "documents", panel, Reading(heatmap, panel.flag + 1), None, {})
    assert [finding.box for finding in found.findings] == [(0, 0, 300, 200)]


def test_a_lossless_photograph_is_searched_for_a_missing_grid_and_a_jpeg_is_not():
    detector, pixels = zoo.load("auto@evidence=grid"), compress(photograph(), 80).pixels.copy()
    pixels[PATCH] = photograph()[PATCH]
    assert [detector.detect(page).verdict for page in (pixels, compress(pixels, 90))] == ["forged", "cannot judge"]


def test_a_sheet_with_only_a_heading_is_a_document():
    sheet = np.full((200, 900, 3), (205, 220, 210), np.uint8)
    sheet[:15] = sheet[:, :20] = sheet[120:, 300:380] = 0
    assert [subject_of(pixels) for pixels in (sheet, photograph())] == ["documents", "photos"]


def test_noise_finds_paper_that_was_painted_over():
    detector, pixels = zoo.load("noise"), scan()
    assert not detector.detect(compress(pixels, 95)).regions
    pixels[PATCH] = 215
    assert [region.box for region in detector.detect(compress(pixels, 95)).regions] == [(120, 96, 240, 192)]


@pytest.mark.parametrize("pasted", ["own", "lacks"])
def test_zero_finds_a_foreign_or_missing_grid(pasted):
    detector, pixels = zoo.load("zero"), compress(photograph(), 80).pixels.copy()
    assert not detector.detect(pixels).forged
    pixels[PATCH] = pixels[3:99, 5:125].copy() if pasted == "own" else photograph()[PATCH]
    found = detector.detect(pixels)
    assert pasted in found.findings[0].text
    np.testing.assert_allclose(found.regions[0].box, (120, 96, 240, 192), atol=12)


@pytest.mark.parametrize(
    ("page", "score", "subject", "reason"),
    [
        (lambda: Page(scan()[:20]), 0.99, None, "too small"),
        (lambda: compress(scan(), 20), 0.1, "documents", "quality about 20"),
        (lambda: compress(scan(), 20), 0.6, "documents", None),
        (lambda: compress(scan(), 50), 0.1, "documents", None),
        (lambda: Page(photograph()), 0.6, "documents", "made for documents"),
        (lambda: Page(photograph()), 0.99, "documents", None),
        (lambda: Page(photograph()), 0.1, "photos", None),
        (lambda: Page(scan()), 0.1, "photos", "made for photographs"),
    ],
)
def test_says_why_a_page_cannot_be_judged_but_hides_no_strong_evidence(page, score, subject, reason):
    obstacle = find_obstacle(page(), Prediction(score), subject)
    assert reason in obstacle if reason else obstacle is None


def test_warns_of_weak_traces_only_where_nothing_was_found_in_a_coarse_jpeg():
    cases = (70, 0.1), (70, 0.9), (92, 0.1)
    assert [len(find_caveats(compress(scan(), quality), Prediction(score))) for quality, score in cases] == [1, 0, 0]


def test_all_forged_flags_even_what_others_cannot_judge():
    assert zoo.load("all-forged").detect(compress(scan()[:9], 5)).forged


@needs_shared
@pytest.mark.parametrize("name", ["digital.pdf", "digital-edited.pdf"])
def test_a_born_digital_pdf_is_judged_as_a_pdf_alone(name):
    found = zoo.load("auto").detect(SHARED.parent / "cases/pdf-born-digital" / name)
    assert found.details["evidence"].keys() == {"pdf"}
    assert found.verdict == ("forged" if "edited" in name else "no evidence")


@needs_shared
@pytest.mark.parametrize("name", ["cropped.jpg", "messenger.jpg", "resaved70.jpg"])
def test_a_forgery_that_was_saved_again_is_flagged_or_said_to_be_too_weak(name):
    found = zoo.load("auto").detect(SHARED.parent / "cases/resaved-forgery" / name)
    assert found.forged or "too weak to judge" in " ".join(found.notes)


@needs_shared
def test_docdet_leaves_a_screenshot_from_a_messenger_alone():
    screenshots = sorted((SHARED.parent / "cases/false-alarm-messenger-screenshot").iterdir())
    assert [found.verdict for found in map(zoo.load("docdet").detect, screenshots)] == ["no evidence"] * 2
