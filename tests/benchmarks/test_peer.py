import os
import sys

import numpy as np
import pytest
import torch

from forgeryzoo import zoo
from forgeryzoo.benchmarks import benchmark
from forgeryzoo.benchmarks.speed.__main__ import main
from forgeryzoo.benchmarks.speed.peer import imdlbenco
from forgeryzoo.benchmarks.speed.pipeline import _in_forward_passes
from helpers import plain_set, put
from small_models import tiny

needs_peer = pytest.mark.skipif(
    not imdlbenco("evaluation.F1") and not os.environ.get("CI"), reason="IMDLBenCo is not installed"
)


@needs_peer
def test_the_imdlbenco_protocol_gives_that_packages_own_f1_and_iou(tmp_path):
    data = plain_set(tmp_path / "set", 5, 2, shape=(75, 101))
    pairs = [
        [str(data / "images" / f"{n}.png"), str(data / "masks" / f"{n}.png") if n < 5 else "Negative"] for n in range(7)
    ]
    listed, detector = put(tmp_path / "list.json", pairs), zoo.load("ela", midpoint=0.6)
    theirs = {"pixel_f1_all": [], "pixel_iou_all": []}
    evaluators = imdlbenco("evaluation.F1").PixelF1(), imdlbenco("evaluation.IOU").PixelIOU()
    for sample in imdlbenco("datasets").JsonDataset(str(listed), is_resizing=True, output_size=(512, 512)):
        pixels = (imdlbenco("datasets").denormalize(sample["image"]) * 255).round().byte().permute(1, 2, 0).numpy()
        heatmap = torch.from_numpy(detector.detect(np.ascontiguousarray(pixels)).heatmap)[None, None]
        for scores, evaluator in zip(theirs.values(), evaluators, strict=True):
            scores.append(evaluator.batch_update(heatmap, sample["mask"][None]).item())
    (result,) = benchmark(listed, [detector], protocol="imdlbenco", out=tmp_path / "out")
    for name, scores in theirs.items():
        assert 0.02 < np.mean(scores) < 0.7
        assert result["metrics"][name]["value"] == pytest.approx(np.mean(scores), abs=1e-6)


@needs_peer
def test_the_speed_benchmark_prints_each_row_beside_its_baseline(monkeypatch, capsys):
    monkeypatch.setattr("forgeryzoo.benchmarks.speed.timing._MOST_ROUNDS", 1)
    monkeypatch.setattr(sys, "argv", ["speed", "--only", "loading"])
    main()
    rows = capsys.readouterr().out.splitlines()[4:]
    assert len(rows) == 3 and all("IMDLBenCo's loader" in row and "x |" in row for row in rows)


def test_the_speed_benchmark_sees_the_forward_passes_of_a_benchmark(tmp_path):
    spans = _in_forward_passes(detector := tiny("diffnet"))
    benchmark(plain_set(tmp_path / "set", 2, 1), [detector], out=tmp_path / "results")
    assert sum(spans) > 0
