import csv
import io
import json
import os
import random
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scripted import Scripted, jpeg_of, pdf_of

from forgeryzoo import zoo
from forgeryzoo.datamodules import UserError
from forgeryzoo.recipes import predict
from forgeryzoo.recipes.web import report
from helpers import box_mask, encoded, picture, put


def lines_of(folder):
    return [
        json.loads(line, parse_constant=pytest.fail) for line in (folder / "predictions.jsonl").read_text().splitlines()
    ]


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


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_several_models_share_one_reading_of_each_file_and_one_line(tmp_path, cli, monkeypatch):
    image, reads, read_bytes = put(tmp_path / "a.png", picture()), [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path) or read_bytes(path))
    printed = cli("predict", "all-forged", image, "--also", "ela", "--out", tmp_path / "out")
    (line,) = lines_of(tmp_path / "out")
    assert reads.count(image) == 1 and printed.out.startswith("1 forged\n")
    assert (line["model"], list(line["models"])) == ("all-forged", ["all-forged", "ela"])
    assert line.items() > line["models"]["all-forged"].items()
    assert line["models"]["ela"]["score"] == zoo.load("ela").detect(image).score
    assert len({(tmp_path / "out" / one["heatmap"]).read_bytes() for one in line["models"].values()}) == 2
    with pytest.raises(UserError, match="two models are called"):
        predict([Scripted(), Scripted()], image, tmp_path / "out")


def test_the_spreadsheet_has_a_row_for_each_page_and_no_formula(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"=cmd;é.pdf": pdf_of("close", "unjudged"), "-b.jpg": jpeg_of("broken"), "@c.jpg": b""}
    counts = predict({"+ours": Scripted(), "=all": "all-forged"}, [put(*file) for file in files.items()], "out")
    assert counts == {"no evidence": 1, "cannot judge": 2, "error": 1}
    with open("out/predictions.csv", encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table))
    assert [(row["image"], row["page"], row["verdict"], row["score"], row["'=all verdict"]) for row in rows] == [
        ("'=cmd;é.pdf", "1", "no evidence", "0.89999", "forged"),
        ("'=cmd;é.pdf", "2", "cannot judge", "0.99", "forged"),
        ("'-b.jpg", "1", "cannot judge", "", "forged"),
        ("'@c.jpg", "", "", "", ""),
    ]
    assert rows[1]["reason"] == "The picture is too coarse." and "empty" in rows[3]["error"]
    assert lines_of(tmp_path / "out")[2]["score"] is None


def test_every_file_is_judged_or_named_and_our_own_output_is_neither(tmp_path, cli):
    put(tmp_path / "no extension", encoded(picture(), "JPEG"))
    put(tmp_path / "letter\x1b[2J.docx", b"PK")
    put(tmp_path / "overlays" / "mine.jpg", picture(1))
    for _ in range(2):
        printed = cli("predict", "ela", tmp_path, "--out", tmp_path)
        assert [Path(line["image"]).name for line in lines_of(tmp_path)] == ["no extension", "mine.jpg"]
        assert printed.err.count("\n") == 1 and "letter [2J.docx" in printed.err
        assert "1 passed over" in printed.out and "authentic" not in printed.out
    assert "[2J.docx" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["report.html", "predictions.csv", "predictions.jsonl", "heatmaps/00001-a-1.png"])
def test_a_users_own_file_is_never_replaced(tmp_path, refused, name):
    mine = put(tmp_path / "out" / name, "mine")
    assert name in refused("predict", "ela", put(tmp_path / "a.png", picture()), "--out", tmp_path / "out")
    assert mine.read_text() == "mine"


def test_a_rerun_removes_stale_pictures_but_not_one_that_is_its_input(tmp_path):
    predict("ela", [put(tmp_path / f"{name}.png", picture()) for name in "ab"], out := tmp_path / "out")
    predict("ela", out / "overlays" / "00002-b-1.jpg", out)
    assert sorted(path.name for path in out.glob("*/*.jpg")) == ["00001-00002-b-1-1.jpg", "00002-b-1.jpg"]
    assert [path.name for path in out.glob("*/*.png")] == ["00001-00002-b-1-1.png"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_killed_at_any_point_and_run_again_it_ends_as_an_unbroken_run(tmp_path, monkeypatch):
    def start(name):
        monkeypatch.chdir(put(tmp_path / name / "notes.txt", "mine").parent)
        for number in range(3):
            put(f"{number}.png", picture(number))
        predict("ela", "2.png", ".")

    def run(steps=None):
        """Dies without cleaning up, just before its so-manyth dealing with a file."""
        left = iter(range(steps or 0))
        if steps:
            sys.addaudithook(
                lambda event, _: (
                    event in ("open", "os.rename", "os.remove") and next(left, None) is None and os._exit(9)
                )
            )
        predict(["all-forged", "ela"], ".", ".")

    monkeypatch.setattr(report, "MOST_PAGES", 1)
    start("unbroken")
    run()
    for steps in random.Random(0).sample(range(1, 90), 5):
        start(str(steps))
        if not (child := os.fork()):
            try:
                run(steps)
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
        run()
        assert contents(tmp_path / str(steps)) == contents(tmp_path / "unbroken")


def test_a_callers_detector_runs_as_asked_and_is_left_as_it_was(tmp_path):
    image, detector = put(tmp_path / "a.jpg", picture(0, (64, 64))), zoo.load("diffnet", precision="float32")
    scores = []
    for options in ({}, {"precision": "bfloat16", "batch_size": 1}, {"device": "cpu"}):
        predict(detector, image, tmp_path / "out", **options)
        scores.append(lines_of(tmp_path / "out")[0]["score"])
    assert scores[0] == scores[2] != scores[1] == zoo.load("diffnet", precision="bfloat16").detect(image).score
    assert (detector.inference.dtype, detector.inference.batch_size) == (torch.float32, None)
    with pytest.raises(UserError, match="cannot use device"):
        predict(detector, image, tmp_path / "out", device="abacus")


def test_every_flagged_page_has_its_pictures_and_the_report_mentions_only_what_exists(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_BYTES", 1)
    cases = ["clear", "forged", "close", "explained", "forged", "clear", "unjudged"]
    predict(Scripted(), put(tmp_path / "a.pdf", pdf_of(*cases)), out := tmp_path / "out")
    text = (out / "report.html").read_text()
    links = re.findall(r'<td class="name"><a href="(.*?)"', text)
    assert links == ["#page-00001-a-4", *(f"evidence/00001-a-{number}.html" for number in (2, 5, 3))]
    assert text.count('<img src="data:') == 4 and 'id="page-00001-a-4"' in text
    assert all('class="frame"' in (out / link).read_text() for link in links[1:])
