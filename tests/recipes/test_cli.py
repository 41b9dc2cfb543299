import errno
import json
import os
import shutil
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import yaml

from forgeryzoo import zoo
from forgeryzoo.datamodules import forge_data, open_data, split_data
from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.recipes.configs import RECIPES
from forgeryzoo.zoo.registry import detector_class, shipped_names
from helpers import COMMAND, ROOT, SHORT, put, results_in, run


def small(name):
    return [
        f"--model.{key}={json.dumps(value).strip(chr(34))}" for key, value in detector_class(name).test_options.items()
    ]


def test_list_names_everything_and_imports_nothing_heavy():
    listed = run("list", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(name in listed.stdout for name in (*zoo.names(), *RECIPES, "imdlbenco", "diffnet-doc"))
    assert not {"torch", "numpy", "PIL"} & {line.rpartition("|")[2].strip() for line in listed.stderr.splitlines()}


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_a_command_quietly(tmp_path, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    command = COMMAND, "forge", "render:1", "--kind", "documents", "--out", tmp_path / "forged"
    done = subprocess.run(
        command, stdout=writing, stderr=subprocess.PIPE, env=os.environ | {"PYTHONUNBUFFERED": unbuffered}
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.fixture(scope="module")
def receipts(tmp_path_factory):
    """Smaller than the shared ones, as every run here calibrates on whole pages."""
    folder = tmp_path_factory.mktemp("corners")
    for seed in range(6):
        put(folder / "pages" / f"{seed}.png", render_page(np.random.default_rng(seed))[30:158, 30:286])
    forged = forge_data(folder / "pages", "documents", folder / "data", variants=1, edits=["retype"])
    split_data(forged, folder / "split.jsonl", shares=(1, 1, 1))
    return folder / "split.jsonl"


def test_every_recipe_trains_and_one_command_compares_them_all(receipts, tmp_path, cli):
    for recipe in RECIPES:
        name = next(name for name in zoo.names() if recipe.startswith(name))
        unfetched = {"diffnet-published": ["trunk", "blocks"], "edger-full": ["encoder"]}.get(recipe, [])
        overrides = "--trainer.max_steps=1", "--data.batch_size=2", "--data.validation_pages=1", "--data.weights=null"
        overrides += *small(name), *(f"--model.pretrained_{part}=null" for part in unfetched)
        overrides += ("--model.focus=32",) * recipe.startswith("docdet-shipped")
        overrides += ("--data.assets=null",)
        overrides += ("--model.crop=32",) * (recipe == "edger-shipped")  # its crops are its windows
        arguments = "--config", recipe, f"--data.path={receipts}", *SHORT, *overrides
        assert "step 1  validation" in cli("fit", *arguments, "--out", tmp_path / recipe).err
        card = json.loads((tmp_path / recipe / "card.json").read_text())
        assert (card["training"]["steps"], card["recipe"]["name"]) == (1, recipe)
        assert card["calibration"]["authentic_pages"] > 0
        assert str(receipts.parent) not in json.dumps(card)
    models = *(tmp_path / recipe for recipe in RECIPES), "ela"
    cli("benchmark", receipts, "--models", *models, "--examples", 0, "--out", tmp_path / "results")
    results = results_in(tmp_path / "results")
    without_maps = {name for name, result in results.items() if result["metrics"]["pixel_f1"]["value"] is None}
    assert without_maps == {recipe for recipe in RECIPES if recipe.startswith("docdet")}
    assert {(result["split"]["fingerprint"], result["seen_in_training"]) for result in results.values()} == {
        (open_data(receipts).select("test").fingerprint(), 0)
    }


def test_a_run_goes_on_from_other_weights_and_owns_up_to_their_data(receipts, tmp_path, cli, refused):
    arguments = "fit", "--config", "diffnet", f"--data.path={receipts}", *SHORT, "--out", tmp_path, "--start"
    assert "do not fit" in refused(*arguments, "hdff")
    assert "do not fit" in refused(*arguments, "diffnet", "--model.neck_width=16")
    cli(*arguments, "diffnet", "--model.learning_rate=1e-9")
    before, after = zoo.load("diffnet"), zoo.load(tmp_path)
    assert after.network.offset.item() == pytest.approx(before.network.offset.item(), abs=1e-6) != 0
    assert after.card.training["steps"] == before.card.training["steps"] + 2
    assert after.card.training["minutes"] >= before.card.training["minutes"] > 0
    assert after.card.training["data"][:-1] == before.card.training["data"]
    assert set(after.card.sources) > set(before.card.sources)
    assert (after.card.licence, after.card.recipe["start"]) == (before.card.licence, before.digest())


def test_fit_keeps_other_weights_and_other_runs(receipts, tmp_path, cli, refused, monkeypatch):
    arguments = "fit", "--config", "hdff", f"--data.path={receipts}", *SHORT, *small("hdff"), "--out"
    mine = put(tmp_path / "mine" / "weights.safetensors", "mine")
    assert "not written by this command" in refused(*arguments, mine.parent) and mine.read_text() == "mine"
    assert "diverged" in refused(*arguments, tmp_path, "--model.learning_rate=1e30")
    with monkeypatch.context() as patched:
        patched.setattr("forgeryzoo.zoo.hdff.Hdff.calibrate", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        assert "no space left" in cli(*arguments, tmp_path, status=1).err
    assert "other settings or data" in refused(*arguments, tmp_path, "--model.hidden=7")
    resumed = cli(*arguments, tmp_path).err
    assert "Resuming" in resumed and "validation" not in resumed and zoo.load(tmp_path).card.calibration
    assert "already holds trained weights" in refused(*arguments, tmp_path)


def test_a_script_trains_its_own_class_by_name_with_workers_and_no_guard(receipts, tmp_path):
    script = """
import os, sys
from torch import nn
from forgeryzoo import zoo
from forgeryzoo.recipes import fit
from forgeryzoo.zoo.localiser import Localiser

os.sched_getaffinity = lambda process: range(5)
print("started", flush=True)

class Network(nn.Conv2d):
    def forward(self, pixels):
        return super().forward(pixels.permute(0, 3, 1, 2) / 255)[:, 0]

def define():
    @zoo.register("mine")
    class Mine(Localiser):
        def __init__(self, side=1, **options):
            super().__init__(**options)
            self.network = Network(3, 1, side, padding="same")

define()
short = [f"--data.path={sys.argv[1]}", "--data.validation_pages=1", "--data.batch_size=2", "--trainer.max_steps=2"]
for out, config, options in (("a", "mine", ["--model.side=3", "--model.crop=64"]), ("b", "recipe.yaml", [])):
    assert fit(config, short + options, out=out).trainer.train_dataloader.num_workers == 3
    assert [zoo.load(out).config[key] for key in ("side", "crop")] == [3, 64]
"""
    put(tmp_path / "recipe.yaml", "model: {class_path: mine, init_args: {side: 3, crop: 64, learning_rate: 1e-4}}")
    command = sys.executable, put(tmp_path / "script.py", script), receipts
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "started\n"), done.stderr[-3000:]
    assert json.loads((tmp_path / "a" / "card.json").read_text())["provider"] == {"script": "script.py"}


def test_commands_take_a_script_that_registers_a_detector(receipts, tmp_path, cli, refused, monkeypatch):
    monkeypatch.setattr(zoo.registry, "_registered", {})
    monkeypatch.setattr(sys, "path", [*sys.path])
    source = "from forgeryzoo.zoo import hdff, register\n@register\nclass Scripted(hdff.Hdff): pass\n"
    arguments = (
        "fit",
        "--config",
        "scripted",
        f"--data.path={receipts}",
        *SHORT,
        *small("hdff"),
        "--out",
        tmp_path / "a",
    )
    assert "scripted" in refused(*arguments)
    cli(*arguments, "--script", put(tmp_path / "my_scripted.py", source))
    assert type(zoo.load(tmp_path / "a")).__name__ == "Scripted"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("benchmark nowhere --models ela --out o", "nowhere"),
        ("benchmark . --models ela --out o", "images/ with masks/"),
        ("benchmark {data} --out o", "--models"),
        ("benchmark {data} --models ela ela --out o", "NAME=MODEL"),
        ("benchmark {data} --models ela --protocol best --out o", "native"),
        ("benchmark {data} --models ela --robustness fog --out o", "messenger"),
        ("benchmark {data} --models ela --context oracle --out o", "`context` column"),
        ("benchmark {data} --models ela --devices 0 --out o", "--devices"),
        ("benchmark {data} --models ela --out {data}", "split.jsonl"),
        ("leaderboard . --out o", "no *.result.json"),
        ("fit --config nothing", "diffnet"),
        ("fit --config diffnet", "data.path"),
        ("fit --config diffnet --data.path {data} --model.colour red", "colour"),
        ("fit --config diffnet --data.path {data} --model.crop 100", "multiples of 32"),
        ("forge render:1 --kind documents --edits sprinkle --out o", "retype"),
        ("split {data} --out split.csv", ".jsonl"),
        ("predict ela . --out o", "no images"),
        ("export ela --out o.onnx", "only localisers"),
        ("export hdff.untrained --size 64 --out o", "--size is for"),
        ("finetune ela {data} --out o", "training-free"),
        ("finetune hdff.untrained {data} --minutes 0 --out o", "--minutes"),
        ("finetune hdff.untrained . --out o", "no images"),
        ("serve --host example.org", "--host"),
        ("serve --models ela --port 70000", "--port"),
        ("predict ela", "--out"),
    ],
)
def test_a_mistake_gets_one_line(refused, receipts, tmp_path, monkeypatch, arguments, named):
    monkeypatch.chdir(tmp_path)
    assert named in refused(*arguments.format(data=receipts).split())


def test_the_demo_runs_offline_says_what_it_leaves_out_and_no_library_speaks(tmp_path):
    for folder in ("datamodules", "benchmarks"):
        put(tmp_path / folder / "__init__.py", "raise SystemExit('shadowed')")
    offline = {"PYTHONPATH": ".", "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = run("demo", "--pages", 2, cwd=tmp_path, env=os.environ | offline)
    assert [name for name in shipped_names() if name in done.stdout] == ["diffnet", "hdff", "docdet"]
    for page in ("site/index.html", "predictions/report.html"):
        assert "data:image/jpeg" in (tmp_path / "demo" / page).read_text()
    edger, vit, *progress = done.stderr.splitlines()
    assert "left out edger" in edger and "clip" in edger and "left out vit-lora" in vit and "dinov2" in vit
    assert [line.split()[0] for line in progress] == ["Comparing"] * 2


def test_the_plug_in_of_the_docs_installs_keeps_the_contract_and_is_benchmarked(receipts, tmp_path):
    source = shutil.copytree(ROOT / "docs" / "plugin", tmp_path / "plugin")
    assert sum(len(path.read_text().splitlines()) for path in source.glob("*.*")) < 50
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-m", "pytest", "-q", "test_residual.py"], cwd=source, env=env, check=True)
    recipe = put(tmp_path / "residual.yaml", yaml.safe_dump({"model": "residual.Residual"}))
    run("fit", "--config", recipe, f"--data.path={receipts}", *SHORT, "--out", tmp_path / "residual", env=env)
    run("benchmark", receipts, "--models", tmp_path / "residual", "--out", tmp_path / "results", env=env)
    assert results_in(tmp_path / "results")["residual"]["weights"]["detector"] == "Residual"


def test_one_seed_governs_a_run_and_is_on_its_card(receipts, tmp_path, cli):
    arguments = "fit", "--config", "hdff", f"--data.path={receipts}", *SHORT, *small("hdff"), "--out"
    for name, seeding in {"a": "--seed=3", "b": "--seed_everything=3", "c": "--seed=4"}.items():
        cli(*arguments, tmp_path / name, seeding)
    a, b, c = (zoo.load(tmp_path / name) for name in "abc")
    assert a.digest() == b.digest() != c.digest()
    assert b.card.recipe["seed"] == b.card.recipe["data"]["seed"] == b.card.training["seed"] == 3
