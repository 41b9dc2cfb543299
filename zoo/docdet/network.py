"""The tile model: a ResNet beside 18 statistics of the tile."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..inference.tuned_copy import fold_pair
from ..layers import Float32Linear, Normalise, Tunable
from ..traces import PLANES, with_traces

FEATURES = 18


def _spread(values: Tensor) -> Tensor:
    """(N, 4): mean magnitude, root mean square, fourth-power mean and peak, which weigh outliers ever more."""
    magnitudes = values.flatten(1).abs()
    squares = magnitudes.square()
    powers = [squares.mean(1).add(1e-12).sqrt(), squares.square().mean(1).add(1e-24).pow(0.25)]
    return torch.stack([magnitudes.mean(1), *powers, magnitudes.amax(1)], 1)


def artifact_features(pixels: Tensor) -> Tensor:
    """(N, 18) from (N, H, W, 3) in 0..255, differentiably: colour moments, then residual, dx and dy."""
    planes = pixels.permute(0, 3, 1, 2).contiguous().float() / 255
    means = planes.mean((2, 3))
    deviations = ((planes - means[..., None, None]).square().mean((2, 3)) + 1e-12).sqrt()
    grey = 0.299 * planes[:, 0] + 0.587 * planes[:, 1] + 0.114 * planes[:, 2]
    rows = grey[:, :-2] + grey[:, 1:-1] + grey[:, 2:]
    residual = grey[:, 1:-1, 1:-1] - (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    return torch.cat([means, deviations, _spread(residual), _spread(grey.diff(dim=2)), _spread(grey.diff(dim=1))], 1)


class TileNetwork(Tunable):
    def __init__(self, backbone: str, pooling: str, traces: bool) -> None:
        import timm

        super().__init__()
        self.normalise, self.traces = Normalise(), traces
        self.create_backbone = partial(
            timm.create_model, backbone, num_classes=0, global_pool=pooling, in_chans=3 + PLANES * traces
        )
        self.backbone = self.create_backbone()
        self.artifacts = Float32Linear(FEATURES, 64)
        self.classifier = Float32Linear(self.backbone.num_features + 64, 1)

    def fold(self) -> None:
        from timm.models.resnet import BasicBlock, Bottleneck, ResNet

        for module in self.backbone.modules():
            for number in "123" if isinstance(module, BasicBlock | Bottleneck | ResNet) else "":
                if isinstance(getattr(module, f"conv{number}", None), nn.Conv2d):
                    fold_pair(module, f"conv{number}", f"bn{number}")

    def forward(self, pixels: Tensor, traces: Tensor) -> Tensor:
        """(N, H, W, 3) and (N, H, W, 4) uint8 to (N,) logits."""
        maps = self.normalise(pixels)
        if self.traces:
            maps = with_traces(maps, traces)
        visual = self.backbone(maps).float()
        with torch.autocast(pixels.device.type, enabled=False):
            # The statistics span orders of magnitude.
            artifacts = F.relu(self.artifacts((artifact_features(pixels) + 1e-3).log() / 2 + 1.5))
            return self.classifier(torch.cat([visual, artifacts], 1))[:, 0]
