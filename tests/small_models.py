"""Real detectors at their smallest."""

import torch
from lightning import Trainer

from forgeryzoo import zoo
from forgeryzoo.datamodules import ForgeryDataModule
from forgeryzoo.zoo.registry import detector_class


def tiny(name, **options):
    torch.manual_seed(0)
    return zoo.create(name, **detector_class(name).test_options | options)


def train(detector, receipts, steps=3, **options):
    data = ForgeryDataModule(str(receipts), batch_size=2, validation_pages=2, workers=0, **options)
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    Trainer(max_steps=steps, devices=1, limit_val_batches=0, **quiet).fit(detector, data)
    return detector
