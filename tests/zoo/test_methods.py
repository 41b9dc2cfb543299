"""What makes EDGER, DocDet, HDFF and the baselines themselves."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lightning import Trainer
from scipy.special import expit, logit

from forgeryzoo import zoo
from forgeryzoo.datamodules import ForgeryDataModule, Page
from forgeryzoo.datamodules.jpeg import compress
from forgeryzoo.datamodules.page import cut
from forgeryzoo.datamodules.samples import Example, Sample
from forgeryzoo.datamodules.sampling import collate
from forgeryzoo.datamodules.views import resized
from forgeryzoo.zoo.calibration import best_map_offsets, false_alarm_threshold
from forgeryzoo.zoo.docdet.network import artifact_features
from forgeryzoo.zoo.docdet.page_model import PageModel, tile_statistics
from forgeryzoo.zoo.docdet.tiles import around_edits, tile_sides
from forgeryzoo.zoo.edger.edge_augmentation import AUGMENTATIONS
from forgeryzoo.zoo.edger.edges import soft_targets
from forgeryzoo.zoo.edger.views import pure_window
from forgeryzoo.zoo.registry import detector_class
from forgeryzoo.zoo.tiling import MaximumCanvas, cover, cover_on_grid, hann_blend
from forgeryzoo.zoo.traces import resized_traces
from forgeryzoo.zoo.weights import read_weights
from helpers import box_mask, picture, put

SHAPES = st.tuples(st.integers(1, 700), st.integers(1, 700))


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


@given(SHAPES, st.tuples(st.integers(0, 7), st.integers(0, 7)))
def test_windows_cover_every_pixel_from_the_jpeg_grid(shape, grid):
    canvas = MaximumCanvas(shape)
    for left, top, right, bottom in cover_on_grid(Page(np.zeros((*shape, 3)), grid=grid), 256, 32, 128):
        assert (top % 8, left % 8) == grid
        assert {right - left, bottom - top} <= set(range(128, 257, 32))
        canvas.add((left, top, right, bottom), np.ones((bottom - top, right - left), np.float32))
    assert canvas.map.all()


@given(SHAPES)
def test_hann_blending_of_a_constant_is_that_constant_up_to_the_border(shape):
    blended = hann_blend(shape, 224, 112, np.full(len(cover(shape, 224, 112)), 0.7))
    np.testing.assert_allclose(blended, np.full(shape, 0.7), atol=1e-6)


def test_hann_blending_is_the_weighted_mean_of_the_windows():
    boxes, taper = cover((50, 70), 32, 16), np.sin(np.pi * (np.arange(32) + 0.5) / 32) ** 2
    scores, sums = np.random.default_rng(0).random(len(boxes)), np.zeros((2, 50, 70))
    for (left, top, right, bottom), score in zip(boxes, scores, strict=True):
        sums[:, top:bottom, left:right] += np.outer(taper, taper) * np.array([score, 1])[:, None, None]
    np.testing.assert_allclose(hann_blend((50, 70), 32, 16, scores), sums[0] / sums[1], atol=1e-5)


def test_only_lora_and_the_head_change_in_clip(receipts):
    detector = tiny("edger")
    before = {name: tensor.clone() for name, tensor in detector.network.windows.state_dict().items()}
    after = train(detector, receipts, 6, forge="photos", forge_share=1).network.windows.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name].cpu())}
    assert changed == {name for name in before if "lora_" in name or name.startswith("head.")}


@pytest.mark.downloads
@pytest.mark.parametrize(("name", "frozen"), [("edger", "clip"), ("vit-lora", "backbone")])
def test_saved_weights_name_their_backbone_and_leave_it_out(tmp_path, name, frozen):
    detector = zoo.load(f"{name}.untrained")
    detector.save(tmp_path)
    _, config, tensors, _ = read_weights(tmp_path)
    kept = [key for key in tensors if f".{frozen}." in key]
    assert kept and all("lora_" in key for key in kept)
    assert "/" in config["clip_repository" if name == "edger" else "backbone"]
    np.testing.assert_array_equal(zoo.load(tmp_path).detect(picture()).heatmap, detector.detect(picture()).heatmap)


@pytest.mark.parametrize("name", ["edger", "docdet", "hdff", "vit-lora", "segmenter"])
def test_the_tuned_copy_computes_what_the_network_does(name):
    detector = tiny(name, **{"residues": True} if name == "edger" else {})
    with torch.no_grad():
        for tensor in detector.network.state_dict().values():
            tensor.add_(0.02 * torch.rand_like(tensor) if tensor.is_floating_point() else 0)
        detector.ready("cpu", "float32")
        pixels = torch.tensor(picture(0, (224, 224)))[None]
        more = {"edger": [torch.ones(1, 8, 8)], "docdet": [pixels[..., [0, 1, 2, 0]]]}.get(name, [])
        torch.testing.assert_close(
            detector.frozen(pixels, *more), detector.network(pixels, *more), atol=1e-3, rtol=1e-3
        )
        if name == "edger":
            window = pixels[:, :32, :32]
            torch.testing.assert_close(detector.frozen.windows(window), detector.network.windows(window))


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


def test_docdet_has_three_clamped_scales_and_18_differentiable_features():
    assert tile_sides((1200, 2000), (0.15, 0.3, 0.5)) == [180, 360, 512]
    assert tile_sides((300, 300), (0.15, 0.3, 0.5)) == [160]
    pixels = torch.tensor(np.stack([picture(), np.full_like(picture(), 255)])).float().requires_grad_()
    features = artifact_features(pixels)
    features.sum().backward()
    assert features.shape == (2, 18)
    assert pixels.grad.isfinite().all() and pixels.grad.any()
    grey = (pixels[:1] @ torch.tensor([0.299, 0.587, 0.114]))[:, None] / 255
    torch.testing.assert_close(features[0, 6], (grey[..., 1:-1, 1:-1] - torch.nn.AvgPool2d(3, 1)(grey)).abs().mean())


def test_docdet_pairs_a_forged_tile_with_the_same_tile_of_its_twin():
    mask, pixels = box_mask((400, 400), (300, 300, 320, 320)), picture(0, (400, 400))
    forged = Example(Page(pixels * ~mask[..., None]), True, mask)
    views, twin = tiny("docdet", size=224).views(augment=False), Example.authentic(Page(pixels))
    batch = collate([views(forged, np.random.default_rng(seed), twin) for seed in range(10)])
    assert batch["label"].tolist() == [True, False] * 20
    for tiles, side, most in ((batch["pixels"], 224, 0.05), (around_edits(batch, 64)["pixels"], 64, 0.3)):
        differing = (tiles[::2] != tiles[1::2]).float().mean((1, 2, 3))
        assert tiles.shape[1:3] == (side, side) and differing.min() > 0 and differing.max() < most


@pytest.mark.parametrize("box", [(0, 0, 160, 160), (21, 43, 341, 263)])
def test_traces_show_a_patch_that_missed_an_earlier_compression(box):
    grainy = np.random.default_rng(0).normal(128, 3, (400, 400, 1)).astype(np.uint8).repeat(3, 2)
    mask = box_mask((400, 400), (64, 80, 128, 144))
    page = compress(np.where(mask[..., None], grainy, compress(grainy, 70).pixels), 98)
    fresh = resized_traces(page, box, 224)[..., 0] < 160
    truth = resized(cut(mask, box) * np.uint8(255), 224) > 127
    assert (fresh & truth).sum() / (fresh | truth).sum() > 0.85


def test_docdet_page_model_learns_both_local_and_page_wide_evidence():
    rng = np.random.default_rng(0)

    def page(kind):
        scores = rng.beta(*((7, 4) if kind == "generated" else (1, 9)), 60)
        return tile_statistics(np.append(scores, 0.95) if kind == "edited" else scores)

    model, kinds = PageModel(), ["authentic", "edited", "authentic", "generated"] * 20
    model.fit([page(kind) for kind in kinds], [kind != "authentic" for kind in kinds])
    assert [model(page(kind)) > 0.5 for kind in kinds[:4]] == [False, True, False, True]


@pytest.mark.parametrize(("bias", "evidence"), [(9, "page-wide"), (-9, "none")])
def test_docdet_explains_its_verdict(bias, evidence):
    detector = tiny("docdet")
    torch.nn.init.constant_(detector.network.classifier.bias, bias)
    prediction = detector.ready().detect(picture(0, (200, 400)))
    assert (prediction.heatmap, prediction.details["evidence"]) == (None, evidence)
    assert prediction.details["statistics"]["max"] == max(tile[4] for tile in prediction.details["tiles"])


def test_docdet_threshold_holds_its_rate_on_fresh_authentic_pages(tmp_path):
    detector = tiny("docdet").ready(precision="float32")
    files = [str(put(tmp_path / f"{seed}.png", picture(seed, (160, 160)))) for seed in range(300)]
    samples = [Sample(file, file, forged=False, group=file) for file in files]
    detector.calibrate_threshold(ForgeryDataModule("unread", validation_pages=300), samples)
    fresh = detector.detect_many([Page(picture(seed, (160, 160))) for seed in range(300, 900)])
    assert 0.02 <= np.mean([prediction.forged for prediction in fresh]) <= 0.08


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


def test_hdff_map_is_grad_cam():
    detector = tiny("hdff", denoise=0).ready("cpu", "float32")
    network, pixels = detector.network, picture(0, (64, 64))
    with torch.no_grad():  # so that the map is not all zero
        network.head[2].weight.abs_(), network.head[5].weight[1].abs_(), network.head[5].weight[0].zero_()
    fused = network.fused_maps(torch.tensor(pixels)[None])
    logit = network.classify(fused)
    cam = (torch.autograd.grad(logit.sum(), fused)[0].mean((2, 3), keepdim=True) * fused).sum(1, keepdim=True).relu()
    expected = torch.nn.functional.interpolate(cam / cam.max() * logit.sigmoid(), 64, mode="bilinear")
    np.testing.assert_allclose(detector.detect(pixels).heatmap, expected[0, 0].detach(), atol=1e-4)


@pytest.mark.parametrize("name", ["ela", "double-quantization"])
def test_training_free_baselines_find_a_patch_that_was_compressed_less(name):
    if name != "ela":
        pytest.importorskip("jpegio")
    rng, mask = np.random.default_rng(0), box_mask((256, 256), (64, 64, 128, 128))
    fresh = (picture(0, (256, 256)) // 2 + rng.integers(30, 90, (256, 256, 1))).astype(np.uint8)
    pasted = np.where(mask[..., None], fresh, compress(fresh, 90 if name == "ela" else 70, 0).pixels)
    heatmap = zoo.load(name).detect(compress(pasted, 98 if name == "ela" else 90, 0)).heatmap
    assert heatmap[mask].mean() > heatmap[~mask].mean() + 0.2
