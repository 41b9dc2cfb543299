"""A detector under a stock Trainer."""

import pytest
import torch
from lightning import Trainer

from forgeryzoo import zoo
from forgeryzoo.benchmarks import benchmark
from forgeryzoo.datamodules import ForgeryDataModule
from forgeryzoo.zoo.hdff import Hdff

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "devices": 1}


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
