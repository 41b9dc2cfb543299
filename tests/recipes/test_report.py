"""`predict`'s report, in each browser."""

import numpy as np
import pytest
from scripted import Scripted, jpeg_of, pdf_of

from browsers import DESKTOP, PHONE, in_each_browser, visit
from forgeryzoo.datamodules import Page
from forgeryzoo.datamodules.common.outputs import OutputFolder
from forgeryzoo.recipes import predict
from forgeryzoo.recipes.web import report
from forgeryzoo.recipes.web.evidence import PageEvidence
from forgeryzoo.zoo import Prediction
from helpers import HOSTILE, picture, put

pytestmark = in_each_browser


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(report, "MOST_PAGES", 2)
        for name, case in {"a": "clear", "b": "forged", "c": "unjudged", "d": "close", HOSTILE: "explained"}.items():
            put(f"{name}.jpg", jpeg_of(case))
        put("bad.jpg", b"")
        put("letter.docx", b"PK")
        predict([Scripted(), "all-forged"], ".", "out")
    return folder / "out"


@pytest.mark.parametrize(("width", "dark"), [(DESKTOP, False), (PHONE, True)])
def test_the_report_leads_with_the_answer_and_can_be_filtered_and_sorted(browser, batch, width, dark):
    def names():
        return "".join(name[0] for name in tab.texts("td.name"))

    with visit(browser, (batch / "report.html").as_uri(), width, dark) as tab:
        assert tab.texts(".headline")[0] == "Suspected forgery in 2 of 5 files" and names() == "<bdca"
        assert "judged. 1 file or page could not be read. 1 other file was passed over." in tab.texts(".reason")[0]
        assert tab.texts(".gist")[::3] == ["Copied part", "The picture is too coarse."]
        assert tab.texts(".file .name") == [f"{HOSTILE}.jpg", "b.jpg"]
        assert tab.texts(".left-out .name") == ["bad.jpg", "letter.docx"]
        tab.check_accessibility()
        tab.check_page()
        tab.all("th button")[1].click()
        assert names() == "acdb<"
        tab.all("th button")[0].click()
        assert names() == "<abcd"
        tab.one("[type=search]").send_keys("B.J")
        assert names() == "b" and tab.texts(".file .name") == ["b.jpg"]
        tab.one("[type=search]").send_keys("\ue003" * 3)  # backspace
        tab.one("option[value=close]").click()
        assert names() == "d" and tab.texts("[role=status]") == ["Showing 1 of 1"]
        tab.one("tr:not([hidden]) a").click()
        tab.wait(lambda: tab.texts(".headline") == ["No evidence found, but it is close"])
        assert tab.one(".actions a").get_attribute("href") == (batch / "report.html").as_uri()
        tab.check_accessibility()


def test_the_report_of_one_file_stands_alone_and_has_one_verdict_first(browser, tmp_path):
    predict(Scripted(), put(tmp_path / "a.pdf", pdf_of("clear", "forged")), tmp_path / "out")
    alone = (tmp_path / "out" / "report.html").rename(tmp_path / "alone.html")
    with visit(browser, alone.as_uri()) as tab:
        assert tab.texts(".reason")[0] == "Look at page 2 of 2." and len(tab.all(".frame")) == 2


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    output = OutputFolder(tmp_path_factory.mktemp("large"), "predict")
    made, page = report.Report({"scripted": Scripted()}, output), Page(picture())
    for number, score in enumerate(np.random.default_rng(0).permutation(5000) / 5000):
        found = {"scripted": Prediction(score, threshold=0.98)}
        made.add(str(number), PageEvidence.describe(f"scan-{number}.jpg", 1, 1, page, found), page, found)
    made.write({}, {})
    return output.folder / "report.html"


def test_5000_pages_are_all_within_reach_and_few_are_laid_out(browser, large):
    with visit(browser, large.as_uri()) as tab:
        assert len(tab.texts("tbody tr")) == 20 and tab.texts("[role=status]") == ["Showing 20 of 5,000"]
        tab.one("th button").click()
        assert tab.texts("td.name")[9:11] == ["scan-9.jpg", "scan-10.jpg"]
        tab.one("option[value=forged]").click()
        tab.one("#more").click()
        assert len(tab.texts("tbody tr:has(a):has(img)")) == len(tab.texts("tbody tr")) == 99
