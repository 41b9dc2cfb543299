"""docs/study.md as it is printed, on small pages and with two steps of training."""

import csv
import multiprocessing
import os
import re
import sys
import time
from contextlib import chdir

import numpy as np
import pytest
from manual import blocks, commands, compiled_text, needs_latex
from PIL import Image
from registrations import forget_registered_detectors  # noqa: F401

from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.recipes import study
from forgeryzoo.recipes.cli import main
from forgeryzoo.recipes.studies.devices import shares_of
from forgeryzoo.recipes.studies.plan import read_plan
from forgeryzoo.recipes.studies.runs import runs_of
from helpers import ROOT, put, results_in

PAGE = ROOT / "docs" / "study.md"
SMALL = """
scripts: [my_model.py]
models: [sharp]
train: receipts.jsonl
test: [{data: forms.jsonl, split: all}]
seeds: [0, 1]
examples: 0
fit: {trainer: {max_steps: 12}, data: {batch_size: 2, steps_per_epoch: 2, validation_pages: 2}}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for number in range(12):
        put(
            folder / ("receipts", "forms")[number % 2] / f"{number}.png",
            render_page(np.random.default_rng(number))[:128, :224],
        )
    with chdir(folder):
        for language, block in blocks(PAGE):
            if language != "sh":
                put(block.split()[1], block.replace("500, data.batch_size: 16", "2, data.batch_size: 2"))
            for command in commands(block):
                assert main(command) == 0
    return folder


def tables(out):
    return {
        path.relative_to(out): path.read_bytes()
        for path in (out / "site").rglob("*")
        if path.suffix in (".csv", ".tex", ".md")
    }


def test_every_file_that_the_page_names_is_there(folder):
    named = re.findall(r"^\| `((?:site|models|results)/[^`]*)`", PAGE.read_text(), re.MULTILINE)
    assert len(named) == 8
    for pattern in named:
        found = list((folder / "paper").glob(pattern))
        others = {".tex": (".md", ".csv"), ".pdf": (".png",)}.get(found[0].suffix, ())
        assert all(path.with_suffix(suffix).stat().st_size for path in found for suffix in others)
    assert Image.open(next(folder.rglob("examples.png"))).width > 7 * 300


def test_each_result_has_its_seed_and_training_set_and_the_table_their_mean(folder):
    results = results_in(next((folder / "paper" / "results").glob("forms-*")))
    runs = [results[f"sharp on Receipts, seed {seed}"] for seed in (0, 1)]
    assert len(results) == 10 == len({result["weights"]["digest"] for result in results.values()})
    assert [(run["weights"]["seed"], run["weights"]["trained_on"]) for run in runs] == [
        (0, ["Receipts"]),
        (1, ["Receipts"]),
    ]
    rows = list(csv.DictReader(next(folder.rglob("generalisation-pixel_f1.csv")).read_text().splitlines()))
    assert [(row["Model"], row["Trained on"]) for row in rows] == [
        (model, data) for model in ("no-edges", "sharp") for data in ("Forms", "Receipts")
    ]
    values = [run["metrics"]["pixel_f1"]["value"] for run in runs]
    assert [float(rows[3][key]) for key in ("Other sets", "Forms sd")] == pytest.approx(
        [np.mean(values), np.std(values, ddof=1)], abs=1e-6
    )


@needs_latex
def test_the_tables_and_figures_compile_into_a_paper(folder, tmp_path):
    text = compiled_text(folder / "paper" / "site", tmp_path)
    assert all(words in text for words in ("Average", "±", "Trained on", "JPEG quality", "Truth", "no-edges"))


def test_a_study_on_two_devices_killed_half_way_gives_the_same_tables(folder, tmp_path, monkeypatch):
    file, out = put(folder / "small.yaml", SMALL), tmp_path / "killed"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    printed, stdout = os.pipe()
    process = multiprocessing.get_context("fork").Process(  # a fork spares the imports
        target=lambda: (os.dup2(stdout, 1), study(file, out, devices=2))
    )
    process.start()
    os.close(stdout)
    while process.is_alive() and not list(out.glob("models/*/.*/last.ckpt")):
        time.sleep(0.02)
    process.kill()
    with open(printed) as pipe:
        pipe.read()  # it closes only when the workers have gone too
    assert list(out.glob("models/*/.*/last.ckpt")) and not (out / "site").exists()
    study(file, out)
    study(file, tmp_path / "unbroken")
    assert tables(out) == tables(tmp_path / "unbroken") != {}

    written = {path: path.stat().st_mtime_ns for path in [*out.glob("models/*/*"), *out.glob("results/.cache/*/*")]}
    study(file, out)
    assert written == {
        path: path.stat().st_mtime_ns for path in [*out.glob("models/*/*"), *out.glob("results/.cache/*/*")]
    }


def test_only_a_change_to_code_options_or_data_trains_again(folder, monkeypatch):
    def weights(old="", new=""):
        return next(runs_of(read_plan(put(folder / "changed.yaml", SMALL.replace(old, new))), folder)).weights

    first = weights()
    assert first == weights("[0, 1]", "[0, 5]") == weights("examples: 0", "robustness: all")
    assert first not in (weights("12", "13"), weights("train: receipts.jsonl", "train: [{data: forms.jsonl}]"))
    monkeypatch.setattr(sys.modules["my_model"].Sharp, "views", lambda self, augment: None)
    assert first != weights()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seeds", "seed", "unknown key 'seed'"),
        ("[0, 1]", "[a]", "`seeds` is a list"),
        ("[sharp]", "[sharp, sharp]", "two models are called 'sharp'"),
        ("[sharp]", "[{recipe: blunt}]", "unknown recipe 'blunt'"),
        ("[sharp]", "[{recipe: sharp, width: 3}]", "`width` cannot be set"),
        ("[sharp]", "[sharp", "not valid YAML"),
        ("my_model", "absent", "absent.py: no such Python file"),
        ("train: receipts.jsonl", "train: forged-receipts", "has no train split"),
        ("split: all", "subject: cats", "subject 'cats'"),
        ("examples: 0", "robustness: {jpeg: [0]}", "from 1 to 100"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_any_work(folder, tmp_path, refused, old, new, cause):
    assert cause in refused("study", put(folder / "wrong.yaml", SMALL.replace(old, new)), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_users_own_site_stops_the_study_at_once(folder, tmp_path, refused):
    own = put(tmp_path / "site" / "index.html", "mine")
    assert "index.html" in refused("study", folder / "study.yaml", "--out", tmp_path)
    assert own.read_text() == "mine" and not (tmp_path / "models").exists()


def test_each_process_gets_one_of_the_gpus_that_it_was_given(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,2,7")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    assert [gpu for gpu, _ in shares_of(2)] == ["4", "2"]
