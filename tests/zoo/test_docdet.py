import numpy as np
import pytest
import torch

from forgeryzoo.datamodules import Page
from forgeryzoo.datamodules.manifests.samples import Example, Sample
from forgeryzoo.datamodules.training.sampling import collate
from forgeryzoo.datamodules.training.whole_pages import CalibrationPages
from forgeryzoo.zoo.docdet.network import artifact_features
from forgeryzoo.zoo.docdet.page_model import PageModel, tile_statistics
from forgeryzoo.zoo.docdet.tiles import around_edits, tile_sides
from forgeryzoo.zoo.training.calibration import calibrate_threshold
from helpers import box_mask, picture, put
from small_models import tiny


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
    calibrate_threshold(detector, CalibrationPages([samples], 300))
    fresh = detector.detect_many([Page(picture(seed, (160, 160))) for seed in range(300, 900)])
    assert 0.02 <= np.mean([prediction.forged for prediction in fresh]) <= 0.08
