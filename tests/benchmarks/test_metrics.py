"""Every metric against scikit-learn."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, optimize
from sklearn import metrics as oracle
from torchmetrics import MetricCollection
from torchmetrics.classification import BinaryF1Score
from torchmetrics.functional.classification import binary_calibration_error

from forgeryzoo.benchmarks import ForgeryMetrics
from forgeryzoo.benchmarks.metrics import pixels
from forgeryzoo.benchmarks.metrics.formulas import FORMULAS, evaluate
from forgeryzoo.datamodules import UserError
from forgeryzoo.zoo import Prediction
from helpers import box_mask

SCORES = st.sampled_from([0, -0.0, 2**-100, 0.25, 0.5, 0.5 + 2**-24, 1 - 2**-24, 1]) | st.floats(0, 1, width=32)
MASKS = arrays(bool, (4, 5)) | st.sampled_from([np.zeros((4, 5), bool), np.ones((4, 5), bool)])
IMAGES = st.lists(st.tuples(SCORES, arrays(np.float32, (4, 5), elements=SCORES), MASKS), min_size=1, max_size=8)


def scored(images, protocol="native"):
    metrics = ForgeryMetrics(protocol)
    for score, heatmap, mask in images:
        metrics.add(Prediction(score, heatmap), mask)
    return metrics


def assert_agree(metrics, expected):
    for name, value in evaluate(metrics.table(), expected).items():
        assert value[0] == pytest.approx(expected[name], abs=1e-9, nan_ok=True), name


@given(IMAGES)
def test_pixel_metrics(images):
    every = [(mask.ravel(), heatmap.ravel().astype(float)) for _, heatmap, mask in images]
    forged = [pair for pair in every if pair[0].any()]

    def mean(function, pairs=forged):
        return np.mean([function(*pair) for pair in pairs]) if pairs else np.nan

    def at_half(function):
        return lambda truth, values: function(truth, values > 0.5, zero_division=0)

    def pooled(function, pairs):
        return at_half(function)(*map(np.concatenate, zip(*pairs, strict=True))) if forged else np.nan

    precision, recall = mean(at_half(oracle.precision_score)), mean(at_half(oracle.recall_score))
    expected = {
        "pixel_f1": mean(at_half(oracle.f1_score)),
        "pixel_iou": mean(at_half(oracle.jaccard_score)),
        "pixel_auc": mean(oracle.roc_auc_score, [pair for pair in forged if not pair[0].all()]),
        "pixel_ap": mean(oracle.average_precision_score),
        "pixel_f1_pooled": pooled(oracle.f1_score, forged),
        "pixel_iou_pooled": pooled(oracle.jaccard_score, forged),
        "pixel_f1_pooled_all": pooled(oracle.f1_score, every),
        "pixel_iou_pooled_all": pooled(oracle.jaccard_score, every),
        "pixel_f1_all": mean(at_half(oracle.f1_score), forged and every),
        "pixel_iou_all": mean(at_half(oracle.jaccard_score), forged and every),
        "patch_f1": mean(at_half(oracle.f1_score)),
        "patch_iou": mean(at_half(oracle.jaccard_score)),
        "pixel_precision": precision,
        "pixel_recall": recall,
        "pixel_f1_harmonic": 0 if recall == 0 else 2 * precision * recall / (precision + recall),
        "false_alarm_area": mean(lambda _, values: np.mean(values > 0.5), [p for p in every if not p[0].any()]),
    }
    assert_agree(scored(images, "doc"), expected)


@given(
    st.lists(st.tuples(SCORES, st.booleans()), min_size=2, max_size=50).filter(
        lambda rows: len({r[1] for r in rows}) == 2
    )
)
def test_image_metrics(rows):
    metrics = ForgeryMetrics()
    for score, forged in rows:
        metrics.add(Prediction(score), forged=forged)
    scores, labels = map(np.array, zip(*rows, strict=True))
    scores = scores.astype(float)
    flagged = scores > 0.5
    false_alarms, recalls, _ = oracle.roc_curve(labels, scores, drop_intermediate=False)
    along = np.arange(len(recalls))
    crossing = optimize.brentq(lambda at: np.interp(at, along, false_alarms + recalls - 1), 0, along[-1])
    expected = {
        "image_auc": oracle.roc_auc_score(labels, scores),
        "image_ap": oracle.average_precision_score(labels, scores),
        "image_f1": oracle.f1_score(labels, flagged),
        "image_accuracy": oracle.accuracy_score(labels, flagged),
        "image_balanced_accuracy": oracle.balanced_accuracy_score(labels, flagged),
        "image_precision": oracle.precision_score(labels, flagged, zero_division=np.nan),
        "image_recall": oracle.recall_score(labels, flagged),
        "false_alarm_rate": 1 - oracle.recall_score(labels, flagged, pos_label=False),
        "image_recall_at_5": recalls[false_alarms <= 0.05].max(),
        "image_eer": np.interp(crossing, along, false_alarms),
        "pixel_f1": np.nan,
    }
    assert_agree(metrics, expected)


def test_calibration_error_is_torchmetrics():
    rng, metrics = np.random.default_rng(0), ForgeryMetrics()
    scores, labels = rng.random(300), rng.random(300) < 0.4
    for score, label in zip(scores, labels, strict=True):
        metrics.add(Prediction(score), forged=label)
    expected = binary_calibration_error(torch.tensor(scores), torch.tensor(labels), n_bins=15)
    assert metrics.compute()["image_calibration_error"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_trufor_f1_by_brute_force(seed):
    rng, mask = np.random.default_rng(seed), box_mask((60, 70), (10, 12, 45, 50))
    heatmap = (np.round(rng.random(mask.shape) * 6 + 2 * (mask if seed % 2 else ~mask)) / 8).astype(np.float32)
    forged = ndimage.minimum_filter(mask, 15)
    counted = forged | ~ndimage.maximum_filter(mask, 11)

    def permuted(threshold):
        flagged = heatmap[counted] > threshold
        return max(oracle.f1_score(forged[counted], side) for side in (flagged, ~flagged))

    expected = {"permuted_f1": permuted(0.5), "best_f1": max(map(permuted, np.unique(heatmap)))}
    assert pixels.banded_f1(heatmap, mask) == pytest.approx(expected)
    assert pixels.banded_f1(heatmap, box_mask((60, 70), (10, 12, 45, 22))) == {"permuted_f1": 0, "best_f1": 0}


@given(IMAGES, st.data())
def test_a_weight_counts_an_image_that_often(images, data):
    rows = scored(images).table()
    weights = data.draw(arrays(int, len(rows), elements=st.integers(0, 3)).filter(np.any))
    weighted, repeated = (
        evaluate(rows, FORMULAS, weights[None].astype(float)),
        evaluate(rows.repeat(weights, 0), FORMULAS),
    )
    for name in FORMULAS:
        np.testing.assert_allclose(weighted[name], repeated[name], atol=1e-9, err_msg=name)


def test_image_metrics_that_one_label_cannot_give_are_not_applicable():
    values = scored([(1.0, np.ones((48, 64), np.float32), box_mask())]).compute()
    assert {name for name, value in values.items() if name[0] != "p" and not value.isnan()} == {
        "image_recall",
        "cannot_judge_rate",
    }


@pytest.mark.parametrize("value", [1.01, -0.01, np.nan])
def test_logits_are_refused_and_never_squashed(value):
    with pytest.raises(UserError, match="probabilities"):
        scored([(0.5, np.full((48, 64), value, np.float32), box_mask())])


@pytest.mark.parametrize("channel", [(), (1,)])
def test_it_takes_tensors_and_joins_a_collection(channel):
    masks = torch.tensor(np.stack([box_mask(), box_mask(box=(0, 0, 9, 9)), box_mask() & False]))
    maps = (torch.rand(masks.shape, generator=torch.Generator().manual_seed(0)) + 0.4 * masks) / 1.4
    both = MetricCollection({"ours": ForgeryMetrics(), "theirs": BinaryF1Score()})
    first = both(maps[:1].view(1, *channel, 48, 64), masks[:1].view(1, *channel, 48, 64))
    assert first["pixel_f1"] == pytest.approx(first["theirs"])
    both.update(maps[1:], masks[1:])
    each = [oracle.f1_score(masks[n].flatten(), maps[n].flatten() > 0.5) for n in range(2)]
    assert both.compute()["pixel_f1"] == pytest.approx(np.mean(each)) and both.compute()["image_auc"] == 1


def test_scores_alone_give_image_metrics_and_nothing_gives_nan():
    metrics = ForgeryMetrics()
    assert all(value.isnan() for value in metrics.compute().values())
    assert metrics(torch.tensor([0.9, 0.4, 0.6, 0.1]), torch.tensor([1, 1, 0, 0]))["image_auc"] == 0.75
    with pytest.raises(UserError, match="one shape"):
        metrics.update(torch.zeros(2, 2, 8, 8), torch.zeros(2, 2, 8, 8))


TWO_RANKS = """
import os, sys, torch
from forgeryzoo.benchmarks import ForgeryMetrics

rank = int(not os.fork())
torch.distributed.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=2)
metrics = ForgeryMetrics()
assert all(value.isnan() for value in metrics.compute().values())
metrics.reset()
if rank == 1:
    metrics.update(torch.tensor([0.9, 0.4, 0.6, 0.1]), torch.tensor([1, 1, 0, 0]))
print(float(metrics.compute()["image_auc"]), flush=True)
torch.distributed.barrier()
os._exit(0)
"""


def test_a_rank_without_images_gets_the_other_ranks_result(tmp_path):
    done = subprocess.run([sys.executable, "-c", TWO_RANKS, tmp_path / "store"], capture_output=True, timeout=200)
    assert done.stdout.count(b"0.75") == 2, done.stderr
