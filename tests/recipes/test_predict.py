import csv
import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from forgeryzoo import zoo
from forgeryzoo.recipes import predict
from forgeryzoo.recipes.web import report
from helpers import HOSTILE, box_mask, browser_page, encoded, needs_browser, picture, put


def lines_of(folder):
    return [json.loads(line) for line in (folder / "predictions.jsonl").read_text().splitlines()]


def test_predict_gives_every_page_or_error_a_line(tmp_path, cli):
    put(tmp_path / "in" / "a" / "scan.jpg", picture(0))
    put(tmp_path / "in" / "b" / "scan.jpg", picture(1, (30, 20)))
    put(tmp_path / "in" / "two.pdf", picture(2), save_all=True, append_images=[Image.fromarray(picture(3))])
    bad = {"empty.png": b"", "cut.jpg": encoded(picture(), "JPEG")[:800], "words.jpg": b"hello"}
    named = [*(put(tmp_path / name, content) for name, content in bad.items()), tmp_path / "absent.png"]
    printed = cli("predict", "ela", tmp_path / "in", *named, "--out", tmp_path / "in" / "out", status=1)
    lines = lines_of(tmp_path / "in" / "out")
    assert [line["page"] if "score" in line else None for line in lines] == [1, 1, 1, 2, None, None, None, None]
    assert (
        [line.partition(": ")[0] for line in printed.err.splitlines()]
        == [line["image"] for line in lines[4:]]
        == list(map(str, named))
    )
    for line in lines[:4]:
        expected = zoo.load("ela").detect(line["image"], line["page"])
        assert (line["score"], line["forged"], len(line["regions"])) == (
            expected.score,
            expected.forged,
            len(expected.regions),
        )
        np.testing.assert_allclose(
            np.asarray(Image.open(tmp_path / "in" / "out" / line["heatmap"])) / 255, expected.heatmap, atol=0.002
        )
    cli("predict", "ela", tmp_path / "in", "--out", tmp_path / "in" / "out")
    assert len(lines_of(tmp_path / "in" / "out")) == 4


def test_predict_enhances_supplied_regions_and_writes_a_synthim_submission(tmp_path, cli):
    image = put(tmp_path / "x1.png", picture())
    context = put(tmp_path / "context" / "x1.png", box_mask()).parent
    cli("predict", "ela", image, "--context", context, "--gamma", 2, "--synthim", "us", "--out", tmp_path / "out")
    plain = zoo.load("ela").detect(image)
    with zipfile.ZipFile(tmp_path / "out" / "synthim" / "us_localization_masks.zip") as masks:
        stored = np.load(io.BytesIO(masks.read("x1.npz")))["arr_0"]
    np.testing.assert_array_equal(stored, (plain.heatmap * (1 + box_mask())).clip(max=1).astype(np.float16))
    with (tmp_path / "out" / "synthim" / "scores.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["image_id", "prob", "label", "threshold", "loc_threshold"],
            ["x1.png", str(plain.score), str(int(plain.forged)), "0.5", "0.5"],
        ]


def test_an_overlay_is_full_size_and_red_where_the_map_is_high(tmp_path):
    predict("all-forged", put(tmp_path / "a.png", np.full((700, 900), 255, np.uint8)), tmp_path)
    overlay = Image.open(tmp_path / lines_of(tmp_path)[0]["overlay"])
    assert overlay.size == (900, 700) and overlay.getpixel((450, 350)) == pytest.approx((241, 104, 98), abs=2)


@needs_browser
@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_stands_alone_and_puts_the_most_suspicious_first(tmp_path, monkeypatch, width):
    monkeypatch.setattr(report, "PICTURED", 2)
    for number, strength in enumerate((2, 30, 0, 12)):
        noise = np.random.default_rng(0).normal(128, strength, (48, 64, 3)).clip(0, 255).astype(np.uint8)
        put(tmp_path / "in" / f"{number}{HOSTILE}", noise)
    put(tmp_path / "in" / f"bad{HOSTILE}", b"")
    predict("ela", tmp_path / "in", tmp_path / "out")
    *lines, bad = lines_of(tmp_path / "out")
    alone = (tmp_path / "out" / "report.html").rename(tmp_path / "alone.html")
    with browser_page(width, alone.as_uri()) as page:
        titles = page.locator(".page h2, .wide td:first-child").all_text_contents()
        assert titles == [line["image"] for line in sorted(lines, key=lambda line: -line["score"])]
        assert titles != [line["image"] for line in lines] and page.locator(".stage").count() == 2
        assert page.locator("li").text_content() == f"{bad['image']}: {bad['error']}"
        assert "error level analysis" in page.locator("article").first.text_content()
