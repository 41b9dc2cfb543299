import cv2
import numpy as np
import pytest
import torch

from forgeryzoo.datamodules.images.reading import as_page
from forgeryzoo.datamodules.manifests.samples import Example
from forgeryzoo.datamodules.training.sampling import collate
from helpers import picture
from small_models import tiny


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


def test_texture_shows_smoothing_that_resizing_would_hide():
    pixels = np.random.default_rng(0).integers(120, 136, (512, 512, 1), np.uint8).repeat(3, 2)
    pixels[:, 256:] = cv2.GaussianBlur(pixels[:, 256:], (3, 3), 0)
    planes = tiny("hdff", texture=True, denoise=0).preprocess(as_page(pixels))
    colour, finest, _ = np.abs(planes[:, :30].mean((0, 1)) - planes[:, 34:].mean((0, 1)))[2:]
    assert colour < 1 and finest > 40


def pair_with(mask, detector, seed=0):
    """A grey page with a white patch, and its twin."""
    grey = np.full((96, 128, 3), 100, np.uint8)
    edited = grey.copy()
    edited[20:60, 16:56] = 255
    forged = Example(as_page(edited), True, edited[..., 0] > 200 if mask else None)
    return collate(
        [detector.views(augment=True)(forged, np.random.default_rng(seed), Example.authentic(as_page(grey)))]
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_mask_is_turned_with_the_picture(seed):
    batch = pair_with(True, tiny("hdff"), seed)
    white, edited = batch["pixels"][..., 0] > 177, batch["edited"]
    assert (white & edited).sum() / (white | edited).sum() > 0.85


@pytest.mark.parametrize("known", [True, False])
def test_a_forgery_without_a_mask_is_not_taught_as_clean(known):
    detector = tiny("hdff", mask_weight=4, texture=True, standardise=True)
    torch.nn.init.zeros_(detector.network.locate.weight), torch.nn.init.zeros_(detector.network.locate.bias)
    losses, _ = detector.losses(pair_with(known, detector))
    assert losses["mask"].item() == pytest.approx(4 * np.log(2) * (1 if known else 0.5))
