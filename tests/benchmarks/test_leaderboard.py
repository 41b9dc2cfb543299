import copy
import csv
import json
import os
import re
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from manual import compiled_text, needs_latex
from selenium.webdriver import Keys

from browsers import in_each_browser, visit
from forgeryzoo.benchmarks import benchmark, leaderboard, read_result
from forgeryzoo.datamodules import FileError, load_example, open_data, split_data
from helpers import plain_set, put, results_in, run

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
    assert ranks == {HOSTILE[0]: 1, HOSTILE[1]: 2, HOSTILE[2]: 2, "ela": 4, "all-forged": None}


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
    "role": lambda r: r.update(role="best"),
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
    data = replace(open_data(plain_set(tmp_path / "set")), public_set="rtm")
    benchmark(data, ["ela"], out=tmp_path / "out", protocol="tdoc", examples=0)
    leaderboard(tmp_path / "out", tmp_path / "site")
    measured, _, cited = (tmp_path / "site" / "index.html").read_text().partition("Cited, not measured here")
    assert "FFDN 0.238" in cited and "FFDN" not in measured


@needs_latex
def test_the_latex_compiles_with_names_as_text(scored, boards, tmp_path):
    text = compiled_text(scored / "site", tmp_path)
    assert "alert(1)" in text and "input" in text and f"{boards[0].rows[1].value('pixel_f1'):.3f}" in text


@in_each_browser
def test_examples_curves_and_names_in_a_browser(scored, boards, browser):
    with visit(browser, (scored / "site" / "index.html").as_uri() + "#" + boards[0].anchor) as tab:
        assert tab.texts(".scores .model") == [row.name for row in boards[0].rows]
        captions = " ".join(tab.texts(".plots figcaption"))
        assert all(plot in captions for plot in ("ROC", "Precision", "mask size", "Robustness: jpeg", "over gamma"))
        assert tab.texts("details[open] figcaption b") == ["Image", "Truth", *(r.name for r in boards[0].contestants)]
        assert tab.box("details[open] img")["width"] > 300
        tab.one("details[open] .zoom").send_keys(Keys.ENTER)
        assert tab.box("dialog[open] img")["width"] > 600


def test_a_users_own_files_are_never_replaced(scored, tmp_path, refused):
    own = put(tmp_path / "index.html", "mine")
    assert "index.html: was not written by this command" in refused(
        "leaderboard", scored / "results", "--out", tmp_path
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    own.rename(tmp_path / "notes.html")
    leaderboard(next(scored.rglob("ela.result.json")), tmp_path, examples=False)
    put(table := next(tmp_path.rglob("models-pixel_f1.tex")), "edited for the paper")
    assert "models-pixel_f1.tex" in refused(
        "leaderboard", next(scored.rglob("ela.result.json")), "--no-examples", "--out", tmp_path
    )
    assert (table.read_text(), (tmp_path / "notes.html").read_text()) == ("edited for the paper", "mine")


def test_many_pictures_lie_beside_the_page(scored, tmp_path, monkeypatch):
    monkeypatch.setattr("forgeryzoo.benchmarks.leaderboards.site._MOST_PICTURE_BYTES_IN_THE_PAGE", 100)
    leaderboard(next(scored.rglob("ela.result.json")), tmp_path)
    linked = set(re.findall(r'src="(examples/\w+\.jpg)"', (tmp_path / "index.html").read_text()))
    assert linked == {f"examples/{path.name}" for path in (tmp_path / "examples").iterdir()} != set()
    leaderboard(next(scored.rglob("ela.result.json")), tmp_path, examples=False)
    assert not [*tmp_path.rglob("*.jpg"), *tmp_path.rglob("examples*")]


def test_saved_predictions_and_the_leaderboard_load_no_network_library(scored, tmp_path):
    script = """
import sys
from forgeryzoo.recipes.cli import main
assert not main(["benchmark", sys.argv[1], "--predictions", "a=" + sys.argv[2], "--out", "out"])
assert not main(["leaderboard", "out", "--out", "site"])
assert not {"torch", "lightning"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, scored / "set", scored / "maps1"], cwd=tmp_path, check=True)


def test_wandb_without_a_key_is_refused_before_any_work(scored, tmp_path):
    arguments = "benchmark", scored / "set", "--models", "ela", "--wandb", "--out", tmp_path / "out"
    with socket.socket() as unanswered:  # in place of their server
        unanswered.bind(("127.0.0.1", 0))
        env = {key: value for key, value in os.environ.items() if not key.startswith(("WANDB", "NETRC"))}
        env |= {"HOME": str(tmp_path), "WANDB_ERROR_REPORTING": "false"}
        env["WANDB_BASE_URL"] = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        assert "wandb login" in run(*arguments, status=1, env=env, stdin=subprocess.DEVNULL).stderr
    assert not (tmp_path / "out").exists()


TRACKED = """
from torch import nn
from forgeryzoo import zoo
from forgeryzoo.recipes.cli import main
from forgeryzoo.zoo.layers import Normalise

@zoo.register
class Tiny(zoo.Localiser):
    def __init__(self, crop: int = 32, **options):
        super().__init__(crop=crop, **options)
        self.network = nn.Sequential(Normalise(), nn.Conv2d(3, 1, 1), nn.Flatten(1, 2))

assert not main(["study", "study.yaml", "--wandb", "--out", "study"])
assert not main(["benchmark", "a.jsonl", "--models", "ela", "--wandb", "--out", "scores"])
"""


def test_wandb_gets_metrics_tables_and_overlays(tmp_path):
    env = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    env |= {f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CACHE", "CONFIG", "DATA")}
    short = {"trainer": {"max_steps": 2, "log_every_n_steps": 1}, "data": {"batch_size": 2, "workers": 0}}
    split_data(plain_set(tmp_path / "set", 4, 4), tmp_path / "a.jsonl", shares=(2, 1, 1))
    put(tmp_path / "study.yaml", {"models": ["tiny"], "train": "a.jsonl", "test": "a.jsonl", "fit": short})
    subprocess.run([sys.executable, "-c", TRACKED], cwd=tmp_path, env=env, check=True)
    (trained,), (studied,), (scored,) = (
        tmp_path.glob(f"{folder}/wandb/offline-run-*") for folder in ("study/models/*", "study", "scores")
    )
    for folder, logged in ((trained, b"train/loss"), (studied, b"/pixel_f1"), (scored, b"ela/pixel_f1")):
        assert logged in next(folder.glob("*.wandb")).read_bytes() and list(folder.rglob("*.jpg"))
    assert "pixel_f1" in {row[9] for row in json.loads(next(scored.rglob("*.table.json")).read_text())["data"]}
