import csv
import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
import yaml
from PIL import Image

from forgeryzoo import zoo
from forgeryzoo.datamodules import open_data
from forgeryzoo.recipes.catalogue import RECIPES
from forgeryzoo.zoo.registry import detector_class
from helpers import COMMAND, ROOT, box_mask, encoded, picture, put, results_in, run

SHORT = "--trainer.max_steps=2", "--data.batch_size=4", "--data.validation_pages=2", "--data.workers=0"


def small(name):
    return [
        f"--model.{key}={json.dumps(value).strip(chr(34))}" for key, value in detector_class(name).test_options.items()
    ]


def lines_of(folder):
    return [json.loads(line) for line in (folder / "predictions.jsonl").read_text().splitlines()]


def test_list_names_everything_and_imports_nothing_heavy():
    listed = run("list", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(name in listed.stdout for name in (*zoo.names(), *RECIPES, "imdlbenco", "diffnet-doc"))
    assert not {"torch", "numpy", "PIL"} & {line.rpartition("|")[2].strip() for line in listed.stderr.splitlines()}


def test_every_recipe_trains_and_one_command_compares_them_all(receipts, tmp_path, cli):
    for recipe in RECIPES:
        name = next(name for name in zoo.names() if recipe.startswith(name))
        unfetched = {"diffnet-published": ["trunk", "blocks"], "edger-full": ["encoder"]}.get(recipe, [])
        overrides = *SHORT, *small(name), *(f"--model.pretrained_{part}=null" for part in unfetched)
        printed = cli("fit", "--config", recipe, f"--data.path={receipts}", *overrides, "--out", tmp_path / recipe)
        assert "step 2  validation" in printed.err
        card = json.loads((tmp_path / recipe / "card.json").read_text())
        assert (card["training"]["steps"], card["recipe"]["name"]) == (2, recipe)
        assert card["calibration"]["authentic_pages"] > 0
        assert str(receipts.parent) not in json.dumps(card)
    cli(
        "benchmark",
        receipts,
        "--models",
        *(tmp_path / recipe for recipe in RECIPES),
        "ela",
        "--out",
        tmp_path / "results",
    )
    results = results_in(tmp_path / "results")
    assert {name for name, result in results.items() if result["metrics"]["pixel_f1"]["value"] is None} == {"docdet"}
    assert {(result["split"]["fingerprint"], result["seen_in_training"]) for result in results.values()} == {
        (open_data(receipts).select("test").fingerprint(), 0)
    }


def test_training_in_two_processes(receipts, tmp_path):
    options = *SHORT, *small("edger"), "--trainer.accelerator=cpu", "--trainer.devices=2", "--out", tmp_path
    done = run("fit", "--config", "edger", f"--data.path={receipts}", *options)
    assert zoo.load(tmp_path).card.training["devices"] == 2
    assert done.stderr.count("Saved") == 1


def test_killed_training_resumes_and_finished_weights_are_kept(receipts, tmp_path, cli, refused):
    options = *SHORT, *small("hdff"), "--trainer.max_steps=60", "--data.steps_per_epoch=5", "--out", str(tmp_path)
    arguments = "fit", "--config", "hdff", f"--data.path={receipts}", *options
    with subprocess.Popen([COMMAND, *arguments]) as process:
        while process.poll() is None and not list(tmp_path.glob("*/last.ckpt")):
            time.sleep(0.01)
        process.kill()
    assert "other settings or data" in refused(*arguments, "--model.hidden=7")
    resumed = cli(*arguments).err
    assert "Resuming" in resumed and "step 5 " not in resumed
    assert zoo.load(tmp_path).card.training["steps"] == 60
    assert "already holds trained weights" in refused(*arguments)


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
        ("forge render:1 --kind documents --edits smudge --out o", "retype"),
        ("split {data} --out split.csv", ".jsonl"),
        ("predict ela . --out o", "no images"),
        ("export ela --out o.onnx", "only localizers"),
        ("predict ela", "--out"),
    ],
)
def test_a_mistake_gets_one_line(refused, receipts, tmp_path, monkeypatch, arguments, named):
    monkeypatch.chdir(tmp_path)
    assert named in refused(*arguments.format(data=receipts).split())


def test_the_demo_ends_with_a_table_and_a_page_and_no_library_speaks(tmp_path):
    done = run("demo", "--seconds", 2, cwd=tmp_path)
    assert all(word in done.stdout for word in ("Pixel F1", "diffnet", "hdff", "ela", "all-forged"))
    assert "data:image/jpeg" in (tmp_path / "demo" / "site" / "index.html").read_text()
    assert all(
        line.split()[0] in ("Rendering", "Training", "Saved") or "%  step" in line for line in done.stderr.splitlines()
    )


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
