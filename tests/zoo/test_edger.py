import numpy as np
import pytest
import torch
from scipy.special import expit, logit

from forgeryzoo import zoo
from forgeryzoo.datamodules import Page
from forgeryzoo.zoo.edger.edge_augmentation import AUGMENTATIONS
from forgeryzoo.zoo.edger.edges import soft_targets
from forgeryzoo.zoo.edger.fusion import best_averaging
from forgeryzoo.zoo.edger.views import pure_window
from helpers import box_mask, picture
from small_models import tiny, train


def test_only_lora_and_the_head_change_in_clip(receipts):
    detector = tiny("edger")
    before = {name: tensor.clone() for name, tensor in detector.network.windows.state_dict().items()}
    after = train(detector, receipts, 6, forge="photos", forge_share=1).network.windows.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name].cpu())}
    assert changed == {name for name in before if "lora_" in name or name.startswith("head.")}


@pytest.mark.parametrize("grid", [(0, 0), (3, 7)])
def test_edger_covers_a_page_once_from_its_jpeg_grid(grid):
    page, covered = Page(picture(0, (530, 1024)), np.ones((8, 8)), grid), np.zeros((530, 1024), int)
    for left, top, right, bottom in tiny("edger").boxes(page):
        assert (top % 8, left % 8, (right - left) % 32, (bottom - top) % 32) == (*grid, 0, 0)
        covered[max(top, 0) : bottom, max(left, 0) : right] += 1
    assert (covered == 1).all()


def test_edger_fuses_its_branches_by_maximum(tmp_path):
    detector = tiny("edger")
    detector.heatmap_offset.fill_(2)
    detector.save(tmp_path)
    maps = [
        zoo.load(f"{tmp_path}@branch={b}").detect(picture(0, (99, 130))).heatmap
        for b in ("segmentation", "heatmap", "both")
    ]
    assert not np.array_equal(maps[0], maps[1])
    np.testing.assert_allclose(np.maximum(maps[0], expit(logit(maps[1]) + 2)), maps[2], atol=1e-6)


def test_dense_branches_are_averaged_as_logits(tmp_path):
    detector = tiny("edger", dense=True, clip_depth=1, crop=32)
    detector.averaging.copy_(torch.tensor([0.25, 1]))
    detector.heatmap_offset.fill_(2)
    detector.save(tmp_path)
    segmented, heat, both = (
        zoo.load(f"{tmp_path}@branch={b}", precision="float32").detect(picture(0, (99, 130))).heatmap
        for b in ("segmentation", "heatmap", "both")
    )
    assert heat[:32, :32].std() > 0
    np.testing.assert_allclose(expit(0.75 * logit(segmented) + 0.25 * logit(heat) + 1), both, atol=1e-4)


def test_the_averaging_leans_on_the_better_branch():
    mask, rng = box_mask((256, 256), (40, 40, 160, 160)), np.random.default_rng(0)
    good, poor = (expit(rng.normal(2 * mask - 1, spread)).astype(np.float32) for spread in (0.7, 3))
    assert best_averaging([(good, poor, mask)])[2] < 0.5 < best_averaging([(poor, good, mask)])[2]


@pytest.mark.parametrize("degrade", AUGMENTATIONS)
def test_an_edge_augmentation_degrades_the_map_and_keeps_its_shape(degrade):
    torch.manual_seed(0)
    targets = soft_targets(box_mask((128, 128), (30, 30, 90, 100)))
    assert targets[0].sum() < targets[1].sum() < targets[2].sum()
    edges = torch.tensor(targets[:, None])
    degraded = degrade(edges)
    assert 0 <= degraded.min() <= degraded.max() <= 1
    assert 0.7 < np.corrcoef(edges.flatten(), degraded.flatten())[0, 1] < 0.9999


def test_clip_trains_only_on_windows_that_are_all_one_thing():
    rng = np.random.default_rng(0)
    for box, label in (((10, 10, 50, 45), 1), ((10, 10, 30, 30), 0)):
        mask = box_mask((80, 80), box)
        (left, top, right, bottom), given_label = pure_window(mask, 32, rng)
        assert (given_label, mask[top:bottom, left:right].mean()) == (label, label)
    assert pure_window(box_mask((40, 40), (15, 15, 25, 25)), 32, rng)[1] == -1
