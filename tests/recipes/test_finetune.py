import json
import subprocess
import time

import numpy as np
import pytest
import torch
from PIL import Image

from forgeryzoo import zoo
from forgeryzoo.benchmarks import benchmark, rank
from forgeryzoo.datamodules import open_data
from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.recipes import finetune
from forgeryzoo.recipes.train import finetuning
from forgeryzoo.zoo.registry import detector_class, entries
from helpers import COMMAND, plain_set, put

LEARNERS = [name for name, entry in entries().items() if entry.learns]


def tiny(name, folder):
    zoo.load(f"{name}.untrained", **detector_class(name).test_options).save(folder / "start")
    return folder / "start"


def scans(folder, count=7):
    for number in range(count):
        put(folder / f"{number}.png", render_page(np.random.default_rng(number))[:256, :256])
    return folder


@pytest.mark.parametrize(("name", "train"), [*((name, "lora") for name in LEARNERS), ("hdff", "head")])
def test_a_frozen_backbone_stays_and_adapters_leave_plain_weights(tmp_path, name, train):
    start, data = tiny(name, tmp_path), plain_set(tmp_path / "data", 6, 6, (64, 64))
    outcome = finetune(start, data, tmp_path / "out", steps=3, train=train, batch_size=4)
    before, after = (zoo.load(folder).network.state_dict() for folder in (start, tmp_path / "out"))
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    in_backbones = {key for key in changed if key.startswith(detector_class(name).backbones)}
    assert changed - in_backbones and bool(in_backbones) == (train == "lora")
    assert not any("running_" in key or key.endswith("bias") for key in in_backbones)
    assert {row.name for row in outcome.board.rows} == {"before", "after"}
    assert outcome.board.metric == ("image_auc" if name in ("hdff", "docdet") else "pixel_f1")


def test_authentic_images_alone_are_forged_and_no_held_out_one_is_trained_on(tmp_path, cli):
    out = tmp_path / "out"
    printed = cli("finetune", tiny("diffnet", tmp_path), scans(tmp_path / "scans"), "--steps", 2, "--out", out)
    assert "forges the authentic images as documents" in printed.err
    assert all(word in printed.out for word in ("before", "after", "Pixel F1 went from"))
    assert Image.open(out / "curves.png").width > 500 and json.loads((out / "audit.json").read_text())["images"] == 7
    card, held_out = zoo.load(out).card, open_data(out / "held-out").samples
    assert len(card.sources) == 6 and not {sample.origin for sample in held_out} & set(card.sources)
    assert len(held_out) == 80 and card.calibration["authentic_pages"] == 40


@pytest.mark.parametrize(
    ("advice", "settings"), [({}, (8, 128, 0.5)), ({"batch_size": 4, "crop": 160, "rate_share": 1}, (4, 160, 1))]
)
def test_a_card_says_how_its_weights_are_best_tuned(tmp_path, advice, settings):
    start = zoo.load(tiny("diffnet", tmp_path))
    start.card.finetuning = advice
    start.save(tmp_path)
    detector = zoo.load(tmp_path)
    batch_size, share = detector.prepare_to_finetune(), detector.learning_rate / start.learning_rate
    assert (batch_size, detector.views(True).size, share) == settings


def test_a_localiser_takes_image_labels_alone(tmp_path, cli):
    scans(tmp_path / "data" / "authentic")
    for number in range(7):
        put(
            tmp_path / "data" / "forged" / f"x{number}.png", render_page(np.random.default_rng(50 + number))[:256, :256]
        )
    printed = cli("finetune", tiny("diffnet", tmp_path), tmp_path / "data", "--steps", 1, "--out", tmp_path / "out")
    assert "have no masks" in printed.err and "Image AUC went from" in printed.out


def test_a_killed_run_resumes_and_keeps_to_its_minutes(tmp_path, cli, refused):
    data, out = plain_set(tmp_path / "data", 6, 6), tmp_path / "out"
    arguments = list(map(str, ("finetune", tiny("hdff", tmp_path), data, "--minutes", 0.1, "--out", out)))
    with subprocess.Popen([COMMAND, *arguments]) as process:
        while process.poll() is None and not list(out.glob("*/last.ckpt")):
            time.sleep(0.01)
        process.kill()
    assert "other settings or data" in refused(*arguments, "--train", "head")
    assert "Resuming" in cli(*arguments).err
    assert zoo.load(out).card.training["minutes"] == 0.1  # as clocked over both runs, to a tenth
    assert "already holds trained weights" in refused(*arguments)


def test_training_stops_when_validation_does_not_improve(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.nn.BatchNorm2d.train", lambda layer, mode=True: torch.nn.Module.train(layer, False))
    data = plain_set(tmp_path / "data", 6, 6)
    outcome = finetune(tiny("hdff", tmp_path), data, tmp_path / "out", steps=16, learning_rate=1e-30, batch_size=2)
    assert outcome.detector.card.training["steps"] == 10  # the first validation, and four that are no better


def test_the_verdict_says_which_way_it_went(tmp_path):
    data = plain_set(tmp_path / "data", 12, 2)

    def verdict(before, after):
        (board,) = rank(benchmark(data, {"before": before, "after": after}, out=tmp_path / "results"))
        return finetuning.Finetuned(None, board).verdict

    assert "got better" in verdict("all-forged", "ela")
    assert "got WORSE" in verdict("ela", "all-forged")
    never_alarmed = zoo.load("ela")
    never_alarmed.card.threshold = 1
    assert "alarms rose from 0% to 100%" in verdict(never_alarmed, "all-forged")
    assert "did not change" in verdict("ela", "ela")


def test_images_that_may_be_labelled_are_not_taken_as_authentic(tmp_path, refused):
    for folder in ("sorted/good", "sorted/bad", "listed"):
        scans(tmp_path / folder, 1)
    put(tmp_path / "listed" / "labels.csv", "image,label\n0.png,1\n")
    for folder, sign in (("sorted", "subfolders"), ("listed", "labels.csv")):
        assert sign in refused("finetune", "hdff", tmp_path / folder, "--out", tmp_path / "out")


def test_other_files_are_never_overwritten(tmp_path, refused):
    put(tmp_path / "out" / "split.jsonl", "mine")
    assert "not empty" in refused("finetune", "hdff.untrained", tmp_path, "--out", tmp_path / "out")
