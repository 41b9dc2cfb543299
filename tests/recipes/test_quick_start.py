"""`predict` and `serve` do without Lightning, and give what the Python API gives."""

import importlib
import importlib.util
import json
import multiprocessing
import os
import sys

import pytest
from lightning import LightningModule

from forgeryzoo import zoo
from helpers import ROOT, picture, put, run

RECEIPT = ROOT / "tests" / "stored" / "pages" / "receipt.jpg"
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


def test_predict_imports_no_training_library_and_gives_the_same_score(tmp_path):
    done = run("predict", "diffnet", RECEIPT, "--out", tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    slow = {"lightning", "torchmetrics", "scipy", "torchvision", "transformers", "torch._dynamo", "sympy", "matplotlib"}
    slow |= {"flask", "sklearn", "forgeryzoo.benchmarks.harness"}
    assert imported & {"torch", *slow} == {"torch"}
    detector = zoo.load("diffnet")
    assert isinstance(detector, LightningModule)
    assert json.loads((tmp_path / "predictions.jsonl").read_text())["score"] == detector.detect(RECEIPT).score


def judged(name):
    """By whichever copy of the package is loaded now."""
    registry, loading = (importlib.import_module(f"forgeryzoo.zoo.{part}") for part in ("registry", "weights.loading"))
    detector = loading.load(f"{name}.untrained", **registry.detector_class(name).test_options)
    return isinstance(detector, LightningModule), detector.digest(), detector.detect(picture()).score


def start_afresh(folder):
    sys.path.append(str(folder))
    for name in [name for name in sys.modules if name.startswith("forgeryzoo.zoo")]:
        del sys.modules[name]
    importlib.import_module("forgeryzoo.zoo.inference.plain_module").declare_inference_only()


def judged_for_inference_only(names, folder):
    """In a fork, which has the libraries imported already."""
    with multiprocessing.get_context("fork").Pool(1, start_afresh, [folder]) as pool:
        return pool.map_async(judged, names).get(300)


def test_every_built_in_detector_is_the_same_without_lightning(tmp_path):
    names = [name for name in zoo.registry.BUILT_IN | zoo.registry.PAPERS if name != "double-quantization"]
    expected = [(False, *judged(name)[1:]) for name in names]
    assert judged_for_inference_only(names, tmp_path) == expected


def test_a_plug_in_gets_all_of_lightning(tmp_path):
    source = """
from forgeryzoo.zoo.baselines.segmenter import Segmenter

class Mine(Segmenter):
    def __init__(self, scale=2, unsaved=None, **options):
        super().__init__(**options)
        self.save_hyperparameters(ignore="unsaved")
        self.scale = self.hparams.scale
        self.freeze()
"""
    put(tmp_path / "my_plug_in.py", source)
    put(tmp_path / "mine-1.dist-info" / "METADATA", "Name: mine\nVersion: 1\n")
    put(tmp_path / "mine-1.dist-info" / "entry_points.txt", "[forgeryzoo.detectors]\nmine = my_plug_in:Mine\n")
    ((has_lightning, _, score),) = judged_for_inference_only(["mine"], tmp_path)
    assert has_lightning and 0 <= score <= 1
