"""What a release wrote opens whole, and weights keep giving the outputs that they gave."""

import json

import numpy as np
import pytest

from forgeryzoo import zoo
from forgeryzoo.benchmarks import benchmark, rank, read_result
from forgeryzoo.datamodules import load_example, open_data
from forgeryzoo.datamodules.common.hardware import has_fast_bfloat16
from forgeryzoo.zoo.registry import shipped_names
from stored_outputs import STORED, gap

VERSION_1 = STORED / "version-1"


def test_a_manifest_keeps_its_samples_and_fingerprints():
    header, *rows = map(json.loads, (VERSION_1 / "split.jsonl").read_text().splitlines())
    manifest = open_data(VERSION_1 / "split.jsonl")
    assert {split: manifest.select(split).fingerprint() for split in manifest.splits} == header["fingerprints"]
    assert manifest.synthetic and len(manifest.problems) == len(header["problems"]) == 1
    for row, sample in zip(rows, manifest.samples, strict=True):
        assert all(getattr(sample, key) == row[key] for key in row.keys() - {"image", "mask", "label"})
        assert load_example(sample).mask.any() == row["label"]


@pytest.mark.parametrize("name", ["diffnet", "edger", "hdff", "docdet", "vit-lora"])
def test_weights_keep_their_card_and_outputs(name):
    detector = zoo.load(VERSION_1 / name, device="cpu", precision="float32")
    card = json.loads((VERSION_1 / name / "card.json").read_text())
    for field in ("threshold", "calibration", "licence", "training", "sources"):
        assert getattr(detector.card, field) == card[field]
    assert gap(detector, VERSION_1 / name / "outputs.npz") < 2e-3


def test_results_rank_beside_new_ones_on_the_same_split(tmp_path):
    stored = [read_result(path) for path in sorted((VERSION_1 / "results").iterdir())]
    models = {"again": VERSION_1 / "diffnet"}
    (fresh,) = benchmark(VERSION_1 / "split.jsonl", models, out=tmp_path, split="all", precision="float32")
    (board,) = rank([*stored, fresh])
    rows = {row.name: row for row in board.rows}
    assert rows.keys() == {"again", "diffnet", "ela"} and len(rows["ela"].result["studies"]) == 3
    assert fresh["weights"]["digest"] == rows["diffnet"].result["weights"]["digest"]
    assert rows["again"].value("pixel_auc") == pytest.approx(rows["diffnet"].value("pixel_auc"), abs=1e-3)


@pytest.mark.downloads
@pytest.mark.parametrize("name", shipped_names())
def test_shipped_weights_give_their_stored_outputs_at_both_precisions(name):
    detector, stored = zoo.load(name, device="cpu", precision="float32"), STORED / "shipped" / f"{name}.npz"
    assert gap(detector, stored) < 2e-3
    if has_fast_bfloat16(detector.device) or name in ("diffnet", "hdff"):  # the others take long to emulate
        assert 0 < gap(detector.ready("cpu", "bfloat16"), stored, np.mean) < 0.03
