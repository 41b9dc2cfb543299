import numpy as np
import pytest

from forgeryzoo.zoo.training.calibration import best_map_offsets, false_alarm_threshold
from helpers import box_mask


@pytest.mark.parametrize("pages", [19, 30, 100])
def test_the_threshold_keeps_its_promise_on_average(pages):
    rng = np.random.default_rng(0)
    assert 0.03 < np.mean([1 - false_alarm_threshold(rng.random(pages)) for _ in range(4000)]) < 0.052


@pytest.mark.parametrize("pictures", [3, 8, 15])
def test_the_threshold_keeps_its_promise_from_a_few_pictures_saved_many_ways(pictures):
    rng = np.random.default_rng(0)

    def scores(pictures, copies):
        return 1 / (1 + np.exp(-(rng.normal(0, 1, (pictures, 1)) + rng.normal(0, 0.3, (pictures, copies))).ravel()))

    rates = [
        np.mean(scores(200, 1) > false_alarm_threshold(scores(pictures, 40 // pictures), pictures)) for _ in range(300)
    ]
    assert 0.02 < np.mean(rates) < 0.07


def test_the_map_offset_moves_the_best_threshold_to_a_half():
    mask = box_mask()
    assert best_map_offsets([([np.where(mask, 0.95, 0.8).astype(np.float32)], mask)]) == [-1.5]
    assert best_map_offsets([]) == [0]


def test_two_maps_are_shifted_so_that_their_maximum_is_right():
    left, right, elsewhere = (box_mask(box=(at, 4, at + 10, 20)) for at in (0, 20, 40))
    timid, rash = np.where(left, 0.3, 0.1), np.where(right, 0.95, np.where(elsewhere, 0.8, 0.1))
    assert best_map_offsets([([timid, rash], left | right)], maps=2) == [0.875, -1.5]
