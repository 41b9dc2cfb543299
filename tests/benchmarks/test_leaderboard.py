import copy
import csv
import json
import os

import numpy as np
import pytest

from forgeryzoo.benchmarks import benchmark, leaderboard, read_result
from forgeryzoo.datamodules import FileError, load_example, open_data
from helpers import browser_page, needs_browser, plain_set, put, results_in, run

HOSTILE = ["<script>alert(1)</script>", "=1+1", r"[red]\input{x}|$a_b$"]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Two equally good outside models, a perfect one, and two detectors."""
    folder = tmp_path_factory.mktemp("scored")
    samples = open_data(plain_set(folder / "set", 14, 8)).samples
    for number, sample in enumerate(samples):
        mask = load_example(sample).mask
        for model in range(3):
            put(folder / f"maps{model}" / sample.id, np.roll(mask, model and 7 + (number + model) % 2, 1))
    rows = [
        {"image": s.image, "mask": s.mask, "context": s.mask, "kind": HOSTILE[n % 2]} for n, s in enumerate(samples)
    ]
    saved = [f"{name}={folder}/maps{model}" for model, name in enumerate(HOSTILE)]
    options = {"predictions": saved, "robustness": ["jpeg"], "context": ["oracle"], "gammas": [1, 5]}
    benchmark(put(folder / "hostile.json", rows), ["ela", "all-forged"], out=folder / "results", **options)
    return folder


@pytest.fixture(scope="module")
def boards(scored):
    return leaderboard(scored / "results", scored / "site")


def test_models_that_cannot_be_told_apart_share_a_rank(boards):
    ranks = {row.name: row.rank for row in boards[0].rows}
    assert ranks == {HOSTILE[0]: 1, HOSTILE[1]: 2, HOSTILE[2]: 2, "ela": 4, "all-forged": 5}


def test_unlike_splits_and_protocols_are_never_ranked_together(scored, tmp_path):
    benchmark(scored / "hostile.json", ["ela"], out=tmp_path, protocol="tdoc")
    benchmark(plain_set(tmp_path / "hostile"), ["ela"], out=tmp_path)
    assert sorted(
        len(board.rows) for board in leaderboard([scored / "results", tmp_path, tmp_path], tmp_path / "site")
    ) == [1, 1, 5]


TAMPERING = {
    "value": lambda r: r["metrics"]["pixel_f1"].update(value=0.99),
    "interval": lambda r: r["metrics"]["pixel_f1"].update(low=0.0),
    "added metric": lambda r: r["metrics"].update(pixel_f1_best={"value": 1}),
    "count": lambda r: r["records"][0].update(fp=0),
    "dropped image": lambda r: r["records"].pop(),
    "renamed image": lambda r: r["records"][0].update(id="other"),
    "threshold": lambda r: r["weights"].update(threshold=0.999),
    "fingerprint": lambda r: r["split"].update(fingerprint="0" * 32),
    "shortcut": lambda r: r.update(shortcut_auc=0.1),
    "breakdown": lambda r: r["breakdowns"]["kind"]["=1+1"]["metrics"]["pixel_f1"].update(value=1),
    "study": lambda r: r["studies"][0]["metrics"]["pixel_f1"].update(value=1),
    "no records": lambda r: r.pop("records"),
}


@pytest.mark.parametrize("change", TAMPERING)
def test_a_result_that_disagrees_with_itself_is_refused(scored, tmp_path, change):
    result = copy.deepcopy(results_in(scored / "results")["ela"])
    TAMPERING[change](result)
    with pytest.raises(FileError, match="disagrees with itself"):
        read_result(put(tmp_path / "a.result.json", result))


def test_names_stay_text_in_the_tables(scored, boards, cli):
    with (scored / "site" / "leaderboard.csv").open(newline="") as file:
        assert {row["model"] for row in csv.DictReader(file)} == {HOSTILE[0], "'=1+1", HOSTILE[2], "ela", "all-forged"}
    markdown, latex = ((scored / "site" / f"leaderboard.{suffix}").read_text() for suffix in ("md", "tex"))
    assert "<" not in markdown and r"\[red\]\\input{x}\|\$a\_b\$" in markdown
    assert r"{[}red{]}\textbackslash{}input\{x\}\textbar{}\$a\_b\$" in latex
    printed = cli("leaderboard", scored / "results", "--out", scored / "again").out
    assert all(name in printed for name in HOSTILE)


def test_examples_can_be_left_out(scored, boards, tmp_path):
    leaderboard(scored / "results", tmp_path, examples=False)
    assert "image/jpeg" not in (tmp_path / "index.html").read_text()
    assert "image/jpeg" in (scored / "site" / "index.html").read_text()


def test_papers_figures_stand_apart(tmp_path):
    data = plain_set(tmp_path / "set")
    (data / "images").rename(data / "JPEGImages"), (data / "masks").rename(data / "SegmentationClass")
    benchmark(data, ["ela"], out=tmp_path / "out", protocol="tdoc")
    leaderboard(tmp_path / "out", tmp_path / "site")
    measured, _, cited = (tmp_path / "site" / "index.html").read_text().partition("Cited, not measured here")
    assert "FFDN 0.238" in cited and "FFDN" not in measured


@needs_browser
@pytest.mark.parametrize("width", [1280, 375])
def test_the_site_in_a_browser_without_a_network(scored, boards, width):
    with browser_page(width, (scored / "site" / "index.html").as_uri()) as page:
        table = page.locator("table.scores").first
        assert table.locator("tbody th").all_text_contents() == [row.name for row in boards[0].rows]
        for _ in range(2):
            table.get_by_role("button", name="Pixel F1").click()
        assert table.locator("tbody th").first.text_content() == "all-forged"
        captions = " ".join(page.locator(".plots figcaption").all_text_contents())
        assert all(plot in captions for plot in ("ROC", "Precision", "mask size", "Robustness: jpeg", "over gamma"))


def test_wandb_gets_metrics_tables_and_overlays(receipts, tmp_path):
    env = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    env |= {f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CACHE", "CONFIG", "DATA")}
    short = "--trainer.max_steps=2", "--trainer.log_every_n_steps=1", "--data.batch_size=4", "--model.crop=128"
    run("fit", "--config", "diffnet", f"--data.path={receipts}", *short, "--wandb", "--out", tmp_path / "fit", env=env)
    run("benchmark", receipts, "--models", "ela", "--wandb", "--out", tmp_path / "scores", env=env)
    trained, scored = (next((tmp_path / name).glob("wandb/offline-run-*")) for name in ("fit", "scores"))
    assert b"train/loss" in next(trained.glob("*.wandb")).read_bytes()
    assert b"ela/pixel_f1" in next(scored.glob("*.wandb")).read_bytes()
    assert list(trained.rglob("*.jpg")) and list(scored.rglob("*.jpg"))
    assert "pixel_f1" in {row[9] for row in json.loads(next(scored.rglob("*.table.json")).read_text())["data"]}
