import copy
import itertools
import json
import time
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

import small_models
from forgeryzoo import zoo
from forgeryzoo.benchmarks import benchmark, rank
from forgeryzoo.datamodules import Manifest, Sample, open_data, split_data
from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.recipes import finetune
from forgeryzoo.recipes.train import clock, finetuning
from forgeryzoo.zoo.prediction import Prediction
from forgeryzoo.zoo.registry import BUILT_IN, detector_class
from forgeryzoo.zoo.training.adapters import restrict_training
from helpers import box_mask, plain_set, put, results_in

LEARNERS = [name for name, entry in BUILT_IN.items() if entry.learns]


@pytest.fixture(autouse=True)
def few_made_pages(monkeypatch):
    for module in ("sampling", "whole_pages"):
        monkeypatch.setattr(f"forgeryzoo.datamodules.training.{module}.FEWEST_PAGES", 4)
    monkeypatch.setattr(finetuning, "_TEST_FORGERIES", 3)


def tiny(name, folder):
    zoo.load(f"{name}.untrained", **detector_class(name).test_options).save(folder / "start")
    return folder / "start"


def scans(folder, count=7):
    for number in range(count):
        put(folder / f"{number}.png", render_page(np.random.default_rng(number))[:256, :256])
    return folder


def assert_only_adapters_changed_the_backbones(name, before, after, adapted):
    assert before.keys() == after.keys()
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    in_backbones = {key for key in changed if key.startswith(detector_class(name).backbones)}
    assert changed - in_backbones and bool(in_backbones) == adapted
    assert not any("running_" in key or key.endswith("bias") for key in in_backbones)


@pytest.mark.parametrize("name", LEARNERS)
def test_adapters_leave_plain_weights(tmp_path, name):
    split_data(plain_set(tmp_path / "data", 2, 2, (64, 64)), tmp_path / "split.jsonl", shares=(1, 1, 0))
    detector = small_models.tiny(name)
    before, detector.calibrate = copy.deepcopy(detector.network.state_dict()), lambda pages: None
    restrict_training(detector, "lora")
    after = small_models.train(detector, tmp_path / "split.jsonl").network.state_dict()
    assert_only_adapters_changed_the_backbones(name, before, after, adapted=True)


@pytest.mark.parametrize(("name", "train", "metric"), [("vit-lora", "lora", "pixel_f1"), ("hdff", "head", "image_auc")])
def test_a_frozen_backbone_stays_and_both_models_are_compared(tmp_path, name, train, metric):
    start, data = tiny(name, tmp_path), plain_set(tmp_path / "data", 6, 6, (64, 64))
    outcome = finetune(start, data, tmp_path / "out", steps=3, train=train, batch_size=4)
    before, after = (zoo.load(folder).network.state_dict() for folder in (start, tmp_path / "out"))
    assert_only_adapters_changed_the_backbones(name, before, after, adapted=train == "lora")
    assert ({row.name for row in outcome.board.rows}, outcome.board.metric) == ({"before", "after"}, metric)


def test_wandb_gets_the_losses_and_both_models_scores(tmp_path, cli, monkeypatch):
    wandb = pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for place in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{place}_DIR", str(tmp_path / place))
    data, out = plain_set(tmp_path / "data", 6, 6), tmp_path / "out"
    try:
        cli("finetune", tiny("hdff", tmp_path), data, "--steps", 1, "--batch-size", 2, "--wandb", "--out", out)
    finally:
        wandb.teardown()
    (sent,) = (path.read_bytes() for path in out.glob("wandb/offline-run-*/*.wandb"))
    assert all(name in sent for name in (b"val/loss", b"val/overlays", b"before/image_auc", b"after/image_auc"))


def test_authentic_images_alone_are_forged_and_no_held_out_one_is_trained_on(tmp_path, cli):
    out = tmp_path / "out"
    printed = cli("finetune", tiny("diffnet", tmp_path), scans(tmp_path / "scans"), "--steps", 2, "--out", out)
    assert "forges the authentic images as documents" in printed.err
    assert all(word in printed.out for word in ("before", "after", "Pixel F1 went from"))
    assert Image.open(out / "curves.png").width > 500 and json.loads((out / "audit.json").read_text())["images"] == 7
    card, held_out = zoo.load(out).card, open_data(out / "held-out").samples
    assert len(card.sources) == 6 and not {sample.origin for sample in held_out} & set(card.sources)
    assert len(held_out) == 6 and card.calibration["authentic_pages"] == 4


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


def test_slow_pages_shrink_the_comparison_the_calibration_and_then_the_training(tmp_path, monkeypatch):
    now, kind = [0.0], detector_class("diffnet")
    stitched, losses = kind.stitched, kind.losses

    def taking(seconds, method):
        def slowed(detector, work):
            now[0] += seconds(work)
            return method(detector, work)

        return slowed

    def monotonic():
        now[0] += 1e-6
        return now[0]

    monkeypatch.setattr(kind, "stitched", taking(lambda pages: 5 * sum(page.shape[0] > 64 for page in pages), stitched))
    monkeypatch.setattr(kind, "losses", taking(lambda _: 5 * torch.is_grad_enabled(), losses))
    monkeypatch.setattr(finetuning, "_TEST_FORGERIES", 40)
    monkeypatch.setattr("forgeryzoo.datamodules.training.whole_pages.FEWEST_PAGES", 40)
    start, data = tiny("diffnet", tmp_path), scans(tmp_path / "scans")
    monkeypatch.setattr(time, "monotonic", monotonic)
    monkeypatch.setattr(finetuning, "_PATIENCE", 99)
    monkeypatch.setattr(finetuning, "_VALIDATIONS", 1)
    outcome = finetune(start, data, tmp_path / "out", minutes=1, batch_size=4)
    assert 80 < now[0] <= 120 - clock._UNCLOCKED + 5  # a step may begin just before the time is up
    assert 0.5 <= outcome.detector.card.training["minutes"] < 1 and outcome.detector.card.calibration


@pytest.mark.parametrize("per_megapixel", [0, 2])
def test_a_large_page_is_timed_without_judging_all_of_it(tmp_path, monkeypatch, per_megapixel):
    now, sample = [0.0], Sample("a", str(put(tmp_path / "a.jpg", np.zeros((3000, 2000), np.uint8))), False)
    monkeypatch.setattr(clock, "time", Mock(monotonic=lambda: now[0]))

    def detect(page):
        now[0] += 1 + per_megapixel * page.pixels.size / 3e6

    assert clock.seconds_per_page(Mock(detect=detect), sample) == pytest.approx(1 + 6 * per_megapixel, rel=0.01)
    assert now[0] < 6


def test_blank_pages_are_passed_over_when_there_is_time_for_one_forgery(tmp_path):
    files = [put(tmp_path / f"blank{n}.png", np.full((64, 64), 250 + n, np.uint8)) for n in range(4)]
    files.append(scans(tmp_path, 1) / "0.png")
    split = Manifest("set", [Sample(file.name, str(file), False, group=file.name, split="test") for file in files])
    for _ in ("first", "resumed"):
        made = finetuning._held_out(split, "documents", 1, tmp_path / "out", seed=0)
        assert [sample.group for sample in made.samples] == ["0.png"] * 2


def test_two_forgeries_in_twelve_pages_give_forgeries_in_every_split_and_no_verdict(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(detector_class("hdff"), "subject", "photos")
    data, out = plain_set(tmp_path / "data", 2, 10, (96, 96)), tmp_path / "out"
    printed = cli("finetune", tiny("hdff", tmp_path), data, "--steps", 1, "--out", out)
    assert "Cannot tell whether the model got better" in printed.out
    assert all(result["split"]["forged"] for result in results_in(out).values())
    assert "too few for every split" in printed.err and zoo.load(out).card.recipe["data"]["forge"] == "photos"


@pytest.mark.parametrize(("rise", "last", "kept"), [(0.001, 16, 16), (0.012, 12, 4), (0.1, 10, 2)])
def test_training_stops_and_goes_back_only_when_validation_is_clearly_worse(tmp_path, monkeypatch, rise, last, kept):
    kind, losses = detector_class("hdff"), detector_class("hdff").losses

    def rising(detector, batch):
        parts, logits = losses(detector, batch)
        if detector.training:
            return parts, logits
        next(detector.parameters()).data.fill_(detector.global_step)  # shows which weights were kept
        return {"loss": torch.tensor(1 + rise * detector.global_step)}, logits

    monkeypatch.setattr(kind, "losses", rising)
    data = plain_set(tmp_path / "data", 6, 6)
    call = partial(
        finetune, tiny("hdff", tmp_path), data, tmp_path / "out", steps=16, learning_rate=1e-30, batch_size=2
    )
    with monkeypatch.context() as patched, pytest.raises(OSError):
        patched.setattr(kind, "calibrate", Mock(side_effect=OSError))
        call()
    tuned = call().detector  # resumed, and so stays stopped
    assert (tuned.card.training["steps"], next(tuned.parameters()).max().item()) == (last, kept)


def test_the_verdict_says_which_way_it_went(tmp_path):
    data = plain_set(tmp_path / "data", 12, 2)

    def verdict(before, after, data=data):
        models = {"before": zoo.load("ela"), "after": zoo.load("ela")}
        for detector, (scale, threshold) in zip(models.values(), (before, after), strict=True):
            detector.card.threshold, detector.hparams["scale"] = threshold, scale
            detector.obstacle = lambda *_: None
            detector.analyse = lambda pages, scale=scale: [
                Prediction(0.6, np.float32(scale * box_mask(page.shape, (8, 4, 24, 20)))) for page in pages
            ]
        (board,) = rank(benchmark(data, models, out=tmp_path / str(next(numbers)), examples=0))
        return finetuning.Finetuned(None, board).verdict

    numbers, blind, seeing = itertools.count(), (0, 0.7), (1, 0.7)
    assert verdict(blind, seeing).startswith("The model got better")
    assert "got WORSE" in verdict(seeing, blind)
    assert "did not change" in verdict(seeing, seeing)
    assert "alarms rose from 0% to 100%" in verdict(blind, (1, 0.5))
    assert "flagged fell from 100% to 0%" in verdict((0, 0.5), seeing)
    assert "come from 4 unrelated pictures" in verdict(blind, seeing, plain_set(tmp_path / "few", 4, 8))
    assert "has no forgeries" in verdict(blind, seeing, plain_set(tmp_path / "none", 0, 8))


def test_images_that_may_be_labelled_are_not_taken_as_authentic(tmp_path, refused):
    for folder in ("sorted/good", "sorted/bad", "listed"):
        scans(tmp_path / folder, 1)
    put(tmp_path / "listed" / "labels.csv", "image,label\n0.png,1\n")
    for folder, sign in (("sorted", "subfolders"), ("listed", "labels.csv")):
        assert sign in refused("finetune", "hdff", tmp_path / folder, "--out", tmp_path / "out")


def test_other_files_are_never_overwritten(tmp_path, refused):
    put(tmp_path / "out" / "split.jsonl", "mine")
    assert "not empty" in refused("finetune", "hdff.untrained", tmp_path, "--out", tmp_path / "out")
    for data in (scans(tmp_path / "in", 3), f"{tmp_path / 'in'}@ignore=0.png"):
        assert "inside the data" in refused("finetune", "hdff", data, "--out", tmp_path / "in" / "out")
