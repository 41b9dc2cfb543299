"""The upload page as a person meets it, in each browser."""

import base64
import io
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from scripted import Scripted, jpeg_of, pdf_of
from selenium.webdriver import ActionChains, Keys
from werkzeug.serving import make_server

from browsers import HEIGHT, PHONE, in_each_browser, visit
from forgeryzoo import zoo
from forgeryzoo.datamodules import read_page
from forgeryzoo.recipes import create_app
from forgeryzoo.recipes.web.serving import Limits
from forgeryzoo.zoo.docdet import DocDet
from helpers import HOSTILE, encoded, picture, put

pytestmark = in_each_browser
FORGED, CLOSE, CLEAR = "Suspected forgery", "No evidence found, but it is close", "No evidence of forgery found"
DROP = """((names, contents) => {
    const dataTransfer = new DataTransfer();
    names.forEach((name, index) => dataTransfer.items.add(new File([Uint8Array.fromBase64(contents[index])], name)));
    const drop = new Event("drop", {bubbles: true, cancelable: true});
    document.body.dispatchEvent(Object.defineProperty(drop, "dataTransfer", {value: dataTransfer}));
})(...arguments)"""

PAD_ANSWERS = """void (real => window.fetch = async (...request) => new Response(
    (await (await real(...request)).text()).replace("</article>", `<!--“${"x".repeat(9e6)}--></article>`)
))(fetch)"""


@pytest.fixture(scope="module")
def site():
    scripted, docdet = Scripted(), zoo.load("docdet.untrained", **DocDet.test_options)
    docdet.card.threshold = 0
    docdet.network.classifier.bias.data += 5  # every tile is suspect
    app = create_app({"all-forged": "all-forged", "auto": scripted, "docdet": docdet}, Limits(megabytes=1, queue=1))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    server.address, server.scripted, server.docdet = f"http://127.0.0.1:{server.port}/", scripted, docdet
    yield server
    server.shutdown()


def drop(tab, files):
    tab.js(DROP, list(files), [base64.b64encode(content).decode() for content in files.values()])


def answers(tab):
    tab.wait(lambda: not tab.one("#progress").is_displayed())
    return tab.texts(".headline")


def check(tab, content, name="receipt.jpg"):
    drop(tab, {name: content})
    return answers(tab)


def choose(tab, lead, *others):
    tab.one("form summary").click()
    for selector in (f"option[value={lead}]", *(f"input[value={other}]" for other in others)):
        tab.one(selector).click()


def within(inner, outer):
    return all(
        outer[low] <= inner[low] and inner[high] <= outer[high] for low, high in (("left", "right"), ("top", "bottom"))
    )


def seen(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot_as_png)).convert("RGB")).astype(int)


def test_each_answer_has_its_own_words_and_only_a_suspect_page_has_marks(browser, site):
    with visit(browser, site.address) as tab:
        assert check(tab, jpeg_of("clear")) == [CLEAR]
        assert tab.texts(".signs, .places, .legend") == []
        assert "authentic" not in tab.driver.page_source.lower()
        tab.one(".weak summary").click()
        assert tab.texts(".signs") == ["1"] and tab.texts(".places b") == ["Weak sign"]

        assert check(tab, jpeg_of("close")) == [CLOSE]
        assert "just short" in tab.texts(".reason")[0] and tab.texts(".signs") == ["1"]
        assert "score is 0.89999, and a page is flagged above 0.90000" in tab.driver.page_source

        assert check(tab, jpeg_of("unjudged")) == ["Cannot judge"]
        assert tab.texts(".reason")[0].startswith("The picture is too coarse.") and not tab.all(".signs *")

        assert check(tab, pdf_of("clear", "unjudged", "forged", "close"), "four.pdf") == [FORGED]
        assert tab.texts(".reason") == ["Look at page 3 of 4. Page 2 could not be judged."]
        assert [title[:6] for title in tab.texts(".page h3")] == ["Page 3", "Page 4", "Page 2", "Page 1"]
        tab.check_accessibility()


def test_each_kind_of_evidence_is_shown_in_its_own_way_and_stays_text(browser, site):
    with visit(browser, site.address) as tab:
        assert check(tab, jpeg_of("explained"), HOSTILE) == [FORGED]
        assert tab.texts(".verdict .name") == [HOSTILE]
        assert tab.texts(".places b") == ["Copied part", "Traces of an edit", "Covered text", "New kind"]
        assert tab.texts(".reason") == ["Look at the 3 marked places."]
        assert tab.texts(".places bdi") == [f"“{HOSTILE}”"] and tab.texts(".notes li") == [
            f"It was saved by {HOSTILE}."
        ]
        assert (
            tab.texts("[data-kind=copy] .close-up") == ["This area", "Its match"] and len(tab.texts(".legend li")) == 3
        )
        tab.one("button[data-kind=copy]").click()
        source, line, copy = (tab.box(f".frame [data-kind=copy] {part}") for part in (".source", "line", ".place"))
        assert (line["top"], line["bottom"]) == pytest.approx((source["bottom"], copy["top"]), abs=8)
        assert within(source, tab.box(".frame")) and within(copy, tab.box(".frame")) and copy["width"] > 60


def test_docdet_gives_plain_words_that_agree_with_its_verdict_and_outlines_its_tiles(browser, site):
    pixels = picture(0, (160, 400))
    with visit(browser, site.address) as tab:
        choose(tab, "docdet")
        assert check(tab, encoded(pixels, "PNG")) == [FORGED]
        assert tab.texts(".reason") == ["Most of the page looks edited or generated."]
        outlined = [int(rect.get_attribute("x")) + 2 for rect in tab.all(".frame [data-kind=tile] rect")]
        assert outlined[-1] == site.docdet.detect(pixels).findings[0].box[0]
        assert "q95" not in tab.texts("main")[0]


def test_a_tall_page_shows_whole_and_linked_views_zoom_and_pan_as_one(browser, site):
    def views():
        (view_box,) = {stage.get_dom_attribute("viewBox") for stage in tab.all(".frame > svg")}
        return list(map(float, view_box.split()))

    with visit(browser, site.address) as tab:
        choose(tab, "auto", "all-forged")
        assert check(tab, jpeg_of("clear")) == [CLEAR] and "all-forged would flag it" in tab.texts(".verdict")[0]
        check(tab, jpeg_of("forged"))
        assert len(tab.all(".frame")) == 2 and within(tab.box(".frame use"), tab.box(".frame"))
        assert tab.box(".frame")["height"] < HEIGHT and tab.box(".frame .place")["width"] < 30
        tab.one(".frame .place").click()
        assert within(tab.box(".frame .place"), tab.box(".frame")) and tab.box(".frame .place")["width"] > 200
        before, place = views(), tab.box(".frame .place")
        ActionChains(tab.driver, 0).drag_and_drop_by_offset(tab.all(".frame")[1], 40, 70).perform()
        moved = tab.box(".frame .place")
        assert (moved["left"] - place["left"], moved["top"] - place["top"]) == pytest.approx((40, 70), abs=2)
        assert views()[1] < before[1] and views()[2:] == before[2:]
        tab.one("[data-zoom='0']").click()
        assert views() == [0, 0, 302, 1800]


@pytest.mark.parametrize(("kind", "orientation"), [("PNG", 1), ("JPEG", 6), ("JPEG", 7)])
def test_zooming_in_shows_the_files_own_pixels(browser, site, tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[0x112], exif[0x10F] = orientation, "Camera maker"
    grain = np.random.default_rng(0).integers(0, 256, (48, 2000), np.uint8)
    content = encoded(grain, kind, exif=exif)
    upright = read_page(put(tmp_path / "page", content)).pixels
    with visit(browser, site.address) as tab:
        choose(tab, "all-forged")
        check(tab, content)
        assert b"Camera maker" not in base64.b64decode(tab.one(".store image").get_dom_attribute("href").split(",")[1])
        tab.js("document.querySelector('.signs').remove()")
        tab.one(".frame").send_keys("+" * 9)
        shown = seen(tab.one(".frame"))
    row, column = np.array(shown.shape[:2]) // 2 - 4 * 16 + 8  # the middles of 8 by 8 pixels, each 16 wide
    top, left = np.array(upright.shape[:2]) // 2 - 4
    np.testing.assert_allclose(shown[row::16, column::16][:8, :8], upright[top : top + 8, left : left + 8], atol=3)


def test_three_files_get_three_answers_and_a_wrong_one_leaves_my_choices(browser, site, tmp_path):
    with visit(browser, site.address) as tab:
        choose(tab, "all-forged", "auto")
        drop(tab, {"a.jpg": jpeg_of("clear"), "b.docx": b"words", "c.jpg": bytes(1_100_000)})
        assert answers(tab) == [FORGED, "Not checked", "Not checked"]
        assert tab.texts(".overview a") == ["a.jpg", "b.docx", "c.jpg"]
        assert "Not an image" in tab.texts(".reason")[1] and "larger than 1 MB" in tab.texts(".reason")[2]
        assert tab.js("new FormData(document.forms[0]).getAll('models')") == ["all-forged", "auto"]
        tab.one("input[value=auto]").click()
        tab.one("[type=file]").clear()
        tab.one("[type=file]").send_keys(str(put(tmp_path / "d.jpg", picture())))
        tab.one(".primary").click()
        assert answers(tab) == [FORGED] and len(tab.all(".frame")) == 1


def test_a_slow_model_shows_progress_and_a_busy_server_is_waited_for(browser, site, tmp_path):
    calls = site.scripted.calls
    with visit(browser, site.address) as tab, ThreadPoolExecutor() as others:
        site.scripted.may_answer.clear()
        others.submit(site.app.test_client().post, "/", data={"file": (io.BytesIO(jpeg_of("clear")), "other.jpg")})
        tab.wait(lambda: site.scripted.calls > calls)
        tab.one("[type=file]").send_keys(str(put(tmp_path / "slow.jpg", jpeg_of("forged"))))
        tab.one(".primary").click()
        tab.js("document.forms[0].requestSubmit()")
        tab.wait(lambda: "slow.jpg is waiting for its turn" in tab.texts("#progress")[0])
        assert not tab.one(".primary").is_enabled()
        site.scripted.may_answer.set()
        assert answers(tab) == [FORGED] and site.scripted.calls == calls + 2


def test_a_result_survives_back_reload_save_and_print(browser, site):
    with visit(browser, site.address) as tab:
        check(tab, jpeg_of("explained"), "kept.jpg")
        check(tab, jpeg_of("clear"))
        calls = site.scripted.calls
        tab.driver.back()
        tab.wait(lambda: tab.texts(".headline") == [FORGED])
        tab.driver.get(site.address + "no/such/page")
        assert tab.texts("h1") == ["Page not found"] and not tab.all("form")
        assert tab.one("main a").get_attribute("href") == site.address
        tab.check_accessibility()
        tab.driver.back()
        tab.wait(lambda: tab.texts(".headline") == [FORGED])
        tab.driver.refresh()
        assert tab.texts(".headline") == [FORGED] and site.scripted.calls == calls

        printed = pypdfium2.PdfDocument(base64.b64decode(tab.driver.print_page()))
        first = printed[0].render().to_numpy()[..., :3].astype(int)
        assert FORGED in printed[0].get_textpage().get_text_range() and (np.ptp(first, axis=2) > 60).mean() > 0.03
        tab.one("#save").click()
        saved = tab.downloads / "kept-check.html"
        tab.wait(lambda: saved.exists() and saved.read_text().endswith("</html>"))
    with visit(browser, saved.as_uri()) as tab:
        assert tab.texts(".headline") == [FORGED] and not tab.all("form")
        tab.one("button[data-kind=covered-text]").click()
        assert tab.box(".frame [data-kind=covered-text] rect")["width"] > 200


def test_a_result_of_many_megabytes_survives_back(browser, site):
    with visit(browser, site.address) as tab:
        tab.js(PAD_ANSWERS)
        check(tab, jpeg_of("close"))
        tab.driver.get(site.address + "elsewhere")
        tab.driver.back()
        tab.wait(lambda: tab.texts(".headline") == [CLOSE])


def test_a_phone_in_the_dark_with_a_keyboard(browser, site):
    with visit(browser, site.address, PHONE, dark=True) as tab:
        choose(tab, "auto")
        tab.check_accessibility()
        check(tab, jpeg_of("explained"))
        assert within(tab.box(".verdict"), {"left": 0, "top": 0, "right": PHONE, "bottom": HEIGHT / 2})
        assert seen(tab.one(".top")).mean() < 60
        reached = []
        for _ in range(6):
            ActionChains(tab.driver).send_keys(Keys.TAB).perform()
            reached.append(focused := tab.driver.switch_to.active_element)
            assert focused.value_of_css_property("outline-style") == "solid"
        assert reached[4:] == [tab.one(".frame"), tab.one("button[data-mark]")]
        ActionChains(tab.driver).send_keys(Keys.ENTER).perform()
        assert tab.all(".zoomed") and 0 <= tab.box(".frame")["top"] < tab.box(".frame")["bottom"] <= HEIGHT
        tab.check_accessibility()
