import numpy as np
import torch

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
