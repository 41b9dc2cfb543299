"""A detector under a stock Trainer."""

import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import EMAWeightAveraging, LambdaCallback, ModelCheckpoint
from torch import nn
from torch._dynamo.exc import TorchDynamoException
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModel, Dinov2Config

from forgeryzoo import recipes, zoo
from forgeryzoo.benchmarks import benchmark
from forgeryzoo.datamodules import ForgeryDataModule, UserError, split_data
from forgeryzoo.zoo.hdff import Hdff
from forgeryzoo.zoo.localiser import Localiser
from forgeryzoo.zoo.registry import detector_class, entries
from forgeryzoo.zoo.training.adapters import restrict_training
from forgeryzoo.zoo.training.divergence import StopOnDivergence
from helpers import picture, plain_set, put
from small_models import tiny

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "devices": 1}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    split_data(plain_set(folder / "data", 6, 6, (64, 64)), folder / "split.jsonl", shares=(1, 1, 0))
    return str(folder / "split.jsonl")


def fit(detector, path, checkpoint=None, **options):
    trainer = Trainer(**QUIET | {"enable_model_summary": False, "num_sanity_val_steps": 0} | options)
    data = ForgeryDataModule(path, batch_size=2, steps_per_epoch=3, validation_pages=2, workers=0)
    trainer.fit(detector, data, ckpt_path=checkpoint, weights_only=True)
    return trainer


def batches_seen(path, *callbacks, **options):
    seen = []
    watch = LambdaCallback(on_train_batch_start=lambda _, __, batch, ___: seen.append(int(batch["pixels"].sum())))
    fit(tiny("hdff"), path, callbacks=[watch, *callbacks], enable_checkpointing=bool(callbacks), **options)
    return seen


def test_test_and_predict_give_what_the_harness_gives(receipts, tmp_path):
    detector, data = zoo.load("diffnet"), ForgeryDataModule(str(receipts), workers=0)
    (result,) = benchmark(receipts, [detector], out=tmp_path, examples=0)
    (logged,) = Trainer(**QUIET).test(detector, data, verbose=False)
    names = "pixel_f1", "image_auc", "false_alarm_rate"
    assert logged == pytest.approx({f"test/{name}": result["metrics"][name]["value"] for name in names}, abs=1e-3)
    scores = [prediction.score for batch in Trainer(**QUIET).predict(detector, data) for prediction in batch]
    assert sorted(scores) == pytest.approx(sorted(record["score"] for record in result["records"]), abs=1e-2)


def test_a_scheduler_of_ones_own_is_left_alone(receipts):
    class Halving(Hdff):
        def configure_optimizers(self):
            optimiser = super().configure_optimizers()
            return [optimiser], [{"scheduler": torch.optim.lr_scheduler.StepLR(optimiser, 1, 0.5), "interval": "step"}]

    trainer = Trainer(max_steps=3, gradient_clip_val=0.5, precision="bf16-mixed", **QUIET)
    data = ForgeryDataModule(str(receipts), batch_size=2, validation_pages=2, workers=0)
    trainer.fit(Halving(**Hdff.test_options, learning_rate=0.008), data)
    assert {group["lr"] for group in trainer.optimizers[0].param_groups} == {0.001}


@pytest.mark.parametrize(
    ("saving", "limit"),
    [
        ({"every_n_train_steps": 1}, {"max_steps": 6}),
        ({}, {"max_steps": 6}),
        ({"every_n_train_steps": 2}, {"max_epochs": 2}),
    ],
)
def test_a_resumed_run_gets_an_unbroken_runs_draws(small, tmp_path, saving, limit):
    unbroken = batches_seen(small, ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **saving), **limit)
    assert len(unbroken) == 6 and len(set(unbroken)) > 3
    for path in sorted(tmp_path.iterdir())[:3]:
        assert batches_seen(small, checkpoint=path, **limit) == unbroken[int(path.stem.removeprefix("step=")) :]


def test_overfit_batches_repeats_them(small):
    seen = batches_seen(small, overfit_batches=2, max_epochs=2)
    assert seen[:2] == seen[2:] and seen[0] != seen[1]


def test_half_precision_weights_are_refused(small):
    with pytest.raises(UserError, match="bf16-mixed"):
        fit(tiny("hdff"), small, max_steps=1, precision="bf16-true")


def test_training_stops_at_the_first_loss_that_is_not_finite(small):
    class Failing(Hdff):
        def losses(self, batch):
            losses, logits = super().losses(batch)
            return {"loss": losses["cross_entropy"] / (self.global_step != 1)}, logits

    with pytest.raises(UserError, match="not finite at step 2; lower the learning rate"):
        fit(detector := Failing(**Hdff.test_options), small, max_steps=9)
    assert detector.global_step == 2


def test_no_step_of_fit_reads_a_value_from_the_device(small, tmp_path, monkeypatch):
    class Reads(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            self.count += operation is torch.ops.aten._local_scalar_dense.default
            return operation(*arguments, **options or {})

    def reads(steps):
        settings = "--model.size=64", "--data.batch_size=2", "--data.workers=0", "--data.validation_pages=1"
        with Reads() as mode:
            recipes.fit(
                "hdff", [f"--data.path={small}", f"--trainer.max_steps={steps}", *settings], out=tmp_path / str(steps)
            )
        return mode.count

    monkeypatch.setattr(StopOnDivergence, "_check", lambda *_: None)  # only a CPU checks at every step
    assert reads(2) == reads(4) > 0


def test_training_goes_on_if_compiling_fails(small, monkeypatch):
    failing, detector = Mock(side_effect=TorchDynamoException("no compiler")), tiny("hdff")
    monkeypatch.setattr(torch, "compile", lambda *_, **__: failing)
    detector.inference.compiled = True
    assert fit(detector, small, max_steps=3).global_step == 3 and failing.call_count == 1


def test_the_averaged_weights_that_were_validated_are_the_ones_kept(small, tmp_path):
    validated, detector = [], tiny("hdff", learning_rate=0.1)
    note = LambdaCallback(on_validation_batch_end=lambda *_: validated.append(next(detector.parameters()).clone()))
    best = ModelCheckpoint(tmp_path, monitor="val/loss", save_weights_only=True)
    callbacks = [EMAWeightAveraging(decay=0.9), note, best]
    trainer = fit(detector, small, max_steps=3, callbacks=callbacks, enable_checkpointing=True)
    assert torch.equal(next(detector.parameters()), validated[-1])
    with torch.no_grad():
        next(detector.parameters()).add_(1)  # as calibration may change tensors
    trainer.save_checkpoint(tmp_path / "end.ckpt")
    assert Hdff.load_from_checkpoint(tmp_path / "end.ckpt", weights_only=True).digest() == detector.digest()


@pytest.mark.parametrize("unfrozen", [None, "block", "all"])
def test_what_learns_of_a_borrowed_backbone_is_saved(small, tmp_path, unfrozen):
    settings = detector_class("vit-lora").test_options["backbone"]
    AutoModel.from_config(Dinov2Config(**settings)).save_pretrained(tmp_path / "backbone")
    detector = tiny("vit-lora", backbone=str(tmp_path / "backbone"), learning_rate=0.1)
    if unfrozen == "block":
        detector.network.backbone.encoder.layer[0].mlp.requires_grad_(True)
    restrict_training(detector, "all" if unfrozen == "all" else None)
    trainer = fit(detector, small, max_steps=2)
    detector.requires_grad_(False).save(tmp_path / "weights")
    trainer.save_checkpoint(tmp_path / "end.ckpt")
    zoo.load(tmp_path / "weights").save(tmp_path / "again")
    for loaded in (zoo.load(tmp_path / "again"), type(detector).load_from_checkpoint(tmp_path / "end.ckpt")):
        torch.testing.assert_close(loaded.state_dict(), detector.state_dict(), atol=0, rtol=0)
        assert len(loaded.claimed) == {None: 0, "block": 4, "all": len(loaded.borrowed())}[unfrozen]


@pytest.mark.parametrize(
    ("last", "told"),
    [
        (lambda maps: maps.sigmoid()[:, 0], "gives probabilities"),
        (lambda maps: torch.cat([maps, -maps], 1).softmax(1)[:, 1].float(), "gives probabilities"),
        (lambda maps: maps, r"shape \(2, 1, 32, 32\), but must give logits of shape \(2, 32, 32\); take"),
        (lambda maps: maps[:, 0, ::4, ::4], r"shape \(2, 8, 8\)"),
        (lambda maps: (maps[:, 0], None), "gives a tuple"),
        (lambda maps: 0.5 + maps[:, 0].sigmoid().logit() / 1000, None),
    ],
)
def test_a_network_that_gives_no_logits_of_the_right_shape_is_told_so(small, last, told):
    class Network(nn.Conv2d):
        def forward(self, pixels):
            return last(super().forward(pixels.permute(0, 3, 1, 2) / 255))

    class Mine(Localiser):
        def __init__(self):
            super().__init__(crop=32)
            self.network = Network(3, 1, 1)

    if told is None:
        assert fit(Mine(), small, max_steps=1).global_step == 1
    else:
        with pytest.raises(UserError, match=told):
            fit(Mine(), small, max_steps=1, num_sanity_val_steps=1)


def test_the_pan_decoder_takes_a_narrow_page():
    assert tiny("segmenter", decoder="pan", crop=128).ready().detect(picture(0, (90, 320))).heatmap.shape == (90, 320)
    with pytest.raises(UserError, match="from 128"):
        tiny("segmenter", decoder="pan")


def test_every_detector_trains_in_two_processes(small, tmp_path):
    script = """
import sys, torch
from lightning import Trainer
from forgeryzoo import zoo
from forgeryzoo.datamodules import ForgeryDataModule
from forgeryzoo.recipes import fit
from forgeryzoo.zoo.registry import detector_class

path, *names = sys.argv[1:]
quiet = dict(logger=False, enable_checkpointing=False, enable_progress_bar=False, num_sanity_val_steps=0)
sizes = dict(batch_size=2, validation_pages=3, workers=0)
for name, options in [("segmenter", {"encoder": "efficientnet-b0"}), *((name, {}) for name in names)]:
    detector = zoo.create(name, **detector_class(name).test_options | options)
    detector.calibrate = lambda pages: None  # no process waits for another there
    trainer = Trainer(max_steps=2, accelerator="cpu", devices=2, enable_model_summary=False, **quiet)
    trainer.fit(detector, ForgeryDataModule(path, **sizes))
    weights = torch.cat([parameter.flatten() for parameter in detector.parameters()])
    assert torch.equal(*trainer.strategy.all_gather(weights)), name
    if trainer.is_global_zero:
        print(name)
    if name == "hdff":  # three batches do not share out evenly
        shared = trainer.validate(detector, ForgeryDataModule(path, **sizes), verbose=False)[0]["val/loss"]
        batches = list(trainer.val_dataloaders.dataset[number] for number in range(3))
        alone = sum(detector.eval().losses(batch)[0]["cross_entropy"].item() for batch in batches) / 3
        assert len(trainer.val_dataloaders.dataset) == 3 and abs(shared - alone) < 1e-5
overrides = [f"--data.{key}={value}" for key, value in sizes.items()] + ["--model.size=64", "--trainer.max_steps=2"]
fit("hdff", [f"--data.path={path}", *overrides, "--trainer.accelerator=cpu", "--trainer.devices=2"], out="weights")
"""
    names = [name for name, entry in entries().items() if entry.learns]
    command = sys.executable, put(tmp_path / "pair.py", script), small, *names
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.split()) == (0, ["segmenter", *names]), done.stderr[-3000:]
    assert zoo.load(tmp_path / "weights").card.training["devices"] == 2
