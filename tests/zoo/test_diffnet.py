import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import torch.nn.functional as F

from forgeryzoo import zoo
from forgeryzoo.datamodules import read_page
from forgeryzoo.datamodules.images.dct import quantized_dct
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.zoo.diffnet import DiffNet, checkpoints
from forgeryzoo.zoo.diffnet.convnext import Trunk
from forgeryzoo.zoo.diffnet.depthwise import depthwise
from forgeryzoo.zoo.diffnet.detector import window_coefficients
from forgeryzoo.zoo.diffnet.discrepancy import mixed_magnitudes
from forgeryzoo.zoo.diffnet.evidence import Lattices
from forgeryzoo.zoo.diffnet.losses import activation_contrast, focal, soft_f1
from forgeryzoo.zoo.inference.faint_regions import best_offset_and_peak, drop_faint_regions
from forgeryzoo.zoo.training.calibration import shifted
from helpers import box_mask, picture, put

REFERENCE = Path(__file__).parent / "reference"
GOLDEN = np.load(REFERENCE / "golden.npz")
SKIPS = {"skip": 0.1, "noskip": 0.0}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A file with the authors' tensor names and stand-in values."""
    fill = runpy.run_path(REFERENCE / "fill.py")["fill"]
    rows = [line.split("\t") for line in (REFERENCE / "tensors.tsv").read_text().splitlines()[1:]]
    path = tmp_path_factory.mktemp("released") / "diffnet.safetensors"
    safetensors.numpy.save_file(
        {name: np.asarray(fill(name, tuple(json.loads(shape)))) for name, shape, _ in rows}, path
    )
    yield path
    path.unlink()


@pytest.fixture(scope="module", params=SKIPS)
def published(request, released):
    options = {"file": str(released), "skip": SKIPS[request.param], "window": 128}
    return request.param, zoo.load("diffnet.doc", device="cpu", precision="float32", **options)


def blocks(index_map):
    height, width = index_map.shape
    return torch.tensor(index_map).view(1, height // 8, 8, width // 8, 8).transpose(2, 3).flatten(3)


def assert_golden(actual, key):
    step = f"step/{key.rpartition('/')[2]}"
    actual = actual[tuple(slice(None, None, s) for s in GOLDEN[step])] if step in GOLDEN else actual
    np.testing.assert_allclose(np.asarray(actual), GOLDEN[key], atol=1e-4, rtol=0, err_msg=key)


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize("image", ["jpg", "png"])
def test_published_network_matches_the_authors(published, image, tuned):
    revision, detector = published
    network, seen = detector.frozen if tuned else detector.network, {}
    watched = {"dct_branch": network.dct, "trunk2": network.fusion, "trunk4": network.trunk.stages[3]}
    watched |= {f"{revision}/discrepancy{n}": block for n, block in enumerate(network.discrepancy, 1)}
    watched[f"{revision}/mask_logits_stride4"] = network.mask_head
    hooks = [m.register_forward_hook(lambda _, __, out, key=key: seen.update({key: out})) for key, m in watched.items()]
    pixels, table = (torch.tensor(GOLDEN[f"{image}/{name}"].astype(np.int32))[None] for name in ("rgb", "table"))
    with torch.set_grad_enabled(not tuned):  # training takes other paths than inference
        output = network(pixels, table, blocks(GOLDEN[f"{image}/dct"]))
    for hook in hooks:
        hook.remove()
    for key, maps in seen.items():
        assert_golden((maps[0] if isinstance(maps, tuple) else maps)[0].detach(), f"{image}/{key}")
    assert_golden(output.logits[0].detach().sigmoid(), f"{image}/{revision}/probability")
    assert_golden(output.image_logits[0].detach().sigmoid(), f"{image}/{revision}/image_probability")


@torch.no_grad()
def test_coarse_tables_do_not_overflow_the_embedding(published):
    table = torch.tensor(GOLDEN["clamp/table"].astype(np.int32))[None]
    assert_golden(published[1].network.dct(blocks(GOLDEN["jpg/dct"]), table)[0], "clamp/dct_branch")


def test_whole_page_procedure_matches_the_authors(published, monkeypatch):
    revision, detector = published
    page, own_inputs = read_page(REFERENCE / "page.jpg").crop((0, 0, 150, 101)), detector.window_inputs

    def with_their_rounding_ties(page):
        for (box, inputs), theirs, ties in zip(own_inputs(page), GOLDEN["windows/dct"], (13, 9), strict=True):
            theirs = blocks(theirs)[0].numpy()
            assert np.count_nonzero(window_coefficients(page, box).clip(max=20) != theirs) <= ties
            yield box, (*inputs, theirs)

    monkeypatch.setattr(detector, "window_inputs", with_their_rounding_ties)
    prediction = detector.detect(page)
    assert_golden(prediction.heatmap, f"windows/{revision}/probability")
    assert_golden(prediction.score, f"windows/{revision}/image_probability")


def test_the_authors_licence_is_shown(released, cli, tmp_path):
    printed = cli(
        "predict", f"diffnet.tdoc@file={released},window=128", put(tmp_path / "a.png", picture()), "--out", tmp_path
    )
    assert "CC BY-NC 4.0" in printed.err


@torch.no_grad()
def test_trunk_takes_timms_weights():
    import timm

    theirs = timm.create_model("convnextv2_atto", depths=(1, 1, 2, 1)).eval()
    for parameter in theirs.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    ours, maps = Trunk((40, 80, 160, 320), (1, 1, 2, 1), 0), torch.randn(2, 3, 64, 64)
    ours.load_state_dict(checkpoints.from_timm(theirs))
    expected = theirs.forward_features(maps)
    for stage in range(4):
        maps = ours(maps, stage)
    torch.testing.assert_close(maps, expected, atol=1e-3, rtol=1e-4)


def trained(**options):
    torch.manual_seed(0)
    detector = DiffNet(**DiffNet.test_options | options)
    detector.progress.fill_(0.5)
    batch = {
        "pixels": torch.tensor(np.stack([picture(seed, (128, 128)) for seed in (0, 1)])),
        "table": torch.full((2, 8, 8), 3),
        "mask": torch.tensor(np.stack([box_mask((128, 128))] * 2)),
    }
    optimiser = torch.optim.AdamW(detector.parameters(), 0.01)
    for _ in range(3):
        optimiser.zero_grad()
        sum(detector.losses(batch)[0].values()).backward()
        assert all(parameter.grad is not None for parameter in detector.parameters())
        optimiser.step()
    return detector.network


@pytest.mark.parametrize("zero_sum", [True, False])
def test_filters_stay_zero_sum_and_ignore_a_constant_offset(zero_sum):
    for block in trained(zero_sum=zero_sum).discrepancy:
        kernels, maps = block.kernels().detach(), torch.randn(1, 16, 9, 9)
        moved = [mixed_magnitudes(maps + offset, kernels, block.contract.T, False)[0] for offset in (0, 5)]
        assert (kernels.sum((2, 3, 4)).abs().max() < 1e-5) == zero_sum
        assert torch.allclose(*moved, atol=1e-4) == zero_sum
        assert (kernels[0].flatten(1)[:, :24] >= 0).all()


def test_ablations_remove_what_they_name():
    assert trained(families="free").discrepancy[0].kernels().shape[0] == 1
    assert not any(name.startswith(("dct", "fusion")) for name in trained(dct="none").state_dict())


def test_stored_coefficients_reach_the_network():
    pytest.importorskip("jpegio")
    # Saturated pixels are clipped on decoding, so here the two kinds of coefficient differ.
    page = compress(np.where(picture(0, (150, 140)) > 128, 255, 0).astype(np.uint8), 90)
    stored, recomputed = (
        DiffNet(**DiffNet.test_options | {"dct": dct}).ready("cpu") for dct in ("stored", "recomputed")
    )
    torch.nn.init.normal_(stored.network.fusion.out.weight)
    recomputed.load_state_dict(stored.state_dict())
    assert not np.array_equal(stored.detect(page).heatmap, recomputed.detect(page).heatmap)
    np.testing.assert_array_equal(stored.detect(page.pixels).heatmap, recomputed.detect(page.pixels).heatmap)


@pytest.mark.parametrize("padding", [0, 3])
def test_depthwise_gradients_are_pytorchs(padding):
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((3, 8, 12, 10), (8, 1, 7, 7), (8,))]
    with torch.autocast("cpu", torch.bfloat16):
        ours = depthwise(*inputs, padding).float()
    plain = F.conv2d(*inputs, padding=padding, groups=8)
    for one, other in zip(*(torch.autograd.grad(out.square().sum(), inputs) for out in (ours, plain)), strict=True):
        assert (one - other).norm() < 0.02 * other.norm()


def test_losses_follow_their_definitions():
    logits, mask = torch.randn(2, 2, 64, 64), torch.tensor(np.stack([box_mask((64, 64)), np.zeros((64, 64))])).float()
    entropy = F.cross_entropy(logits, mask.long(), reduction="none")
    expected = ((1 + mask) * (1 - (-entropy).exp()) ** 2 * entropy).mean()
    torch.testing.assert_close(focal(logits[:, 1] - logits[:, 0], mask, 2), expected)
    assert soft_f1(40 * mask - 20, mask, 1) < 1e-5
    assert soft_f1(torch.full_like(mask, 20), mask, 1) == pytest.approx(1 - 2 * 352 / (4096 + 352))
    flat = [torch.ones(2, side, side) for side in (32, 16, 8, 4)]
    wide = F.pad(mask, (0, 64, 0, 64))
    assert activation_contrast(flat, wide) == pytest.approx(0.36, abs=1e-4)
    focused = [F.adaptive_max_pool2d(wide, side) for side in (32, 16, 8, 4)]
    assert activation_contrast(focused, wide) < 1e-6


def test_calibration_keeps_the_rim_of_a_sure_region_and_drops_a_faint_one():
    edit, core, lookalike = (box_mask(box=box) for box in ((4, 4, 36, 28), (12, 12, 20, 20), (44, 4, 60, 44)))
    raw = np.select([core, edit, lookalike], [0.95, 0.4, 0.7], 0.05).astype(np.float32)
    offset, peak = best_offset_and_peak([(raw, edit)])
    heatmap = shifted(raw, offset)
    assert (heatmap[lookalike] > 0.5).all()
    drop_faint_regions(heatmap, peak)
    np.testing.assert_array_equal(heatmap > 0.5, edit)
    assert best_offset_and_peak([]) == (0, 0.5)


def test_calibration_takes_the_highest_peak_that_loses_no_edit():
    edit = box_mask(box=(4, 4, 36, 28))
    offset, peak = best_offset_and_peak([(np.where(edit, 0.9, 0.05).astype(np.float32), edit)])
    assert offset == 0 and 0.88 < peak < 0.9


def test_detection_drops_the_regions_below_the_calibrated_peak():
    detector = zoo.load("diffnet.untrained")
    detector.map_offset.fill_(6)
    assert detector.detect(picture()).regions
    detector.least_peak.fill_(1)
    assert not detector.detect(picture()).regions


@pytest.mark.parametrize("qualities", [(70, 97), (60, 88, 99)])
def test_the_lattices_are_those_of_the_earlier_compressions(qualities):
    pixels, tables = np.random.default_rng(0).integers(60, 200, (256, 256, 1), np.uint8).repeat(3, 2), []
    for quality in qualities:
        page = compress(pixels, quality)
        pixels, tables = page.pixels, [page.table.ravel(), *tables]
    magnitudes = quantized_dct(torch.tensor(pixels)[None], torch.ones(1, 8, 8))[0].flatten(0, 1).clamp(max=255)
    histograms = torch.stack([column.long().bincount(minlength=256) for column in magnitudes.T])[None].float()
    lattices = Lattices()
    found = lattices.likeliest(histograms, torch.tensor(tables[0]).view(1, 64, 1))
    low = [1, 2, 8, 9, 10, 16, 17]
    steps = np.array([lattices.steps[chances[0].argmax(1)].numpy()[low] for chances, _ in found])
    assert (steps == tables[-1][low]).any(0).all()
