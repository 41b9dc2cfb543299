"""What several methods share, and the baselines."""

import numpy as np
import pytest
import torch

from forgeryzoo import zoo
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.datamodules.images.page import Page, cut
from forgeryzoo.datamodules.images.resizing import resized
from forgeryzoo.datamodules.manifests.samples import Example
from forgeryzoo.zoo.baselines.vit_lora import VitLora
from forgeryzoo.zoo.traces import resized_traces
from forgeryzoo.zoo.weights.folder import read_weights
from helpers import box_mask, picture
from small_models import tiny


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


@pytest.mark.parametrize("box", [(0, 0, 160, 160), (21, 43, 341, 263)])
def test_traces_show_a_patch_that_missed_an_earlier_compression(box):
    grainy = np.random.default_rng(0).normal(128, 3, (400, 400, 1)).astype(np.uint8).repeat(3, 2)
    mask = box_mask((400, 400), (64, 80, 128, 144))
    page = compress(np.where(mask[..., None], grainy, compress(grainy, 70).pixels), 98)
    fresh = resized_traces(page, box, 224)[..., 0] < 160
    truth = resized(cut(mask, box) * np.uint8(255), 224) > 127
    assert (fresh & truth).sum() / (fresh | truth).sum() > 0.85


@pytest.mark.parametrize("name", ["ela", "double-quantization"])
def test_training_free_baselines_find_a_patch_that_was_compressed_less(name):
    if name != "ela":
        pytest.importorskip("jpegio")
    rng, mask = np.random.default_rng(0), box_mask((256, 256), (64, 64, 128, 128))
    fresh = (picture(0, (256, 256)) // 2 + rng.integers(30, 90, (256, 256, 1))).astype(np.uint8)
    pasted = np.where(mask[..., None], fresh, compress(fresh, 90 if name == "ela" else 70, 0).pixels)
    heatmap = zoo.load(name).detect(compress(pasted, 98 if name == "ela" else 90, 0)).heatmap
    assert heatmap[mask].mean() > heatmap[~mask].mean() + 0.2


def test_vit_lora_reduces_only_large_pictures_and_maps_them_at_their_size():
    detector = VitLora(**VitLora.test_options, megapixels=0.01).ready("cpu", "float32")
    small = picture(0, (84, 112))
    large = small.repeat(4, 0).repeat(4, 1)
    found, enlarged = detector.detect(small).heatmap, detector.detect(large).heatmap
    detector.megapixels = None
    np.testing.assert_array_equal(found, detector.detect(small).heatmap)
    assert enlarged.shape == (336, 448)
    assert (
        np.abs(enlarged - resized(found, enlarged.shape)).mean()
        < np.abs(enlarged - detector.detect(large).heatmap).mean()
    )


def test_vit_lora_trains_at_the_scale_at_which_it_judges():
    views = VitLora(**VitLora.test_options, megapixels=112**2 / 1e6).views(augment=False)
    example = Example(Page(picture(0, (448, 448))), True, box_mask((448, 448), (0, 0, 224, 224)))
    (view,) = views(example, np.random.default_rng(0))
    assert (view["mask"].shape, view["mask"].mean()) == ((112, 112), 0.25)
