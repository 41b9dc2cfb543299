import numpy as np
import pytest

from forgeryzoo.benchmarks.metrics.formulas import evaluate
from forgeryzoo.benchmarks.metrics.records import COLUMNS
from forgeryzoo.benchmarks.metrics.statistics import holm, intervals, paired_p_value, replicates

METRICS = ["pixel_f1", "pixel_f1_pooled", "image_auc", "image_f1", "image_accuracy", "false_alarm_rate"]


def simulated(rng, groups, skill=0.0):
    """Each group has two forged and two authentic images, which share how hard the group is."""
    label, ease = np.tile([1, 1, 0, 0], groups), rng.normal(size=groups).repeat(4)
    score = 1 / (1 + np.exp(-((2 * label - 1) * (1.3 + 0.7 * ease) + rng.normal(size=len(label)))))
    area = label * rng.integers(200, 1000, len(label))
    hits = np.round(area / (1 + np.exp(-(0.5 + skill + ease + 0.5 * rng.normal(size=len(label))))))
    columns = {
        "label": label,
        "score": score,
        "flagged": score > 0.5,
        "tp": hits,
        "fn": area - hits,
        "tn": 0 * area + 9e4,
    }
    columns["fp"] = rng.integers(0, 200, len(label))
    rows = np.stack([columns.get(name, np.full(len(label), np.nan)) for name in COLUMNS], 1).astype(float)
    return rows, np.arange(groups).repeat(4).astype(str).tolist()


@pytest.mark.parametrize("groups", [20, 50])
def test_intervals_cover_the_truth(groups):
    rng, trials = np.random.default_rng(0), 1500
    truth, covered = evaluate(simulated(rng, 200_000)[0], METRICS), dict.fromkeys(METRICS, 0)
    for _ in range(trials):
        rows, names = simulated(rng, groups)
        values = {name: value[0] for name, value in evaluate(rows, METRICS).items()}
        for name, (low, high) in intervals(rows, names, values).items():
            covered[name] += low <= truth[name][0] <= high
    assert all(0.92 <= count / trials <= 0.98 for count in covered.values()), covered


def test_no_false_alarm_seen_is_not_no_false_alarm_possible():
    rows, groups = simulated(np.random.default_rng(0), 20)
    rows[:, COLUMNS.index("flagged")] = 0
    low, high = intervals(rows, groups, {"false_alarm_rate": 0.0})["false_alarm_rate"]
    assert (low, high) == pytest.approx((0, 0.161), abs=1e-3)
    assert intervals(rows, ["one"] * len(rows), {"false_alarm_rate": 0.0}) == {}


def test_the_paired_test_has_its_size_and_sees_what_intervals_hide():
    def p_value(one, other, groups):
        value, spread = (
            [f(rows)["pixel_f1"] for rows in (one, other)]
            for f in (lambda r: evaluate(r, ["pixel_f1"]), lambda r: replicates(r, groups, ["pixel_f1"]))
        )
        return paired_p_value((value[0] - value[1])[0], spread[0] - spread[1], 25)

    rng = np.random.default_rng(0)
    alike = [p_value(simulated(rng, 25)[0], *simulated(rng, 25)) for _ in range(400)]
    assert 0.02 <= np.mean(np.array(alike) < 0.05) <= 0.08
    assert p_value(simulated(np.random.default_rng(1), 25, 0.1)[0], *simulated(np.random.default_rng(1), 25)) < 0.001


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
