"""A convolution stack whose maps from every depth are fused before a fully connected classifier."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import Float32Linear, Normalise, conv_unit, with_grain
from ..traces import PLANES, with_traces

_POOLED = 4


class HdffNetwork(nn.Module):
    def __init__(
        self,
        widths: Sequence[int],
        fused: int,
        hidden: int,
        residuals: bool,
        texture_planes: int,
        standardise: bool,
        locates: bool,
    ) -> None:
        super().__init__()
        self.residuals = residuals
        self.normalise = Normalise() if standardise else Normalise(mean=(0, 0, 0), std=(1, 1, 1))
        planes = (6 + PLANES if residuals else 3) + texture_planes
        self.stages = nn.ModuleList(
            nn.Sequential(conv_unit(inputs, width, stride=2), conv_unit(width, width))
            for inputs, width in zip((planes, *widths), widths, strict=False)
        )
        self.fuse = conv_unit(sum(widths), fused, 1)
        self.head = nn.Sequential(
            nn.AdaptiveAvgPool2d(_POOLED),
            nn.Flatten(),
            Float32Linear(fused * _POOLED**2, hidden),
            nn.ReLU(),
            nn.Dropout(0.2),
            Float32Linear(hidden, 2),
        )
        self.locate = nn.Conv2d(fused, 1, 1) if locates else None

    def fused_maps(self, planes: Tensor) -> Tensor:
        """(N, H, W, 3) uint8, followed by any planes of traces and of texture."""
        pixels, traces = planes[..., :3], planes[..., 3:]
        maps, depths = self.normalise(pixels), []
        maps = with_traces(with_grain(maps, pixels) if self.residuals else maps, traces)
        for stage in self.stages:
            depths.append(maps := stage(maps))
        return self.fuse(torch.cat([F.avg_pool2d(depth, depth.shape[2] // maps.shape[2]) for depth in depths], 1))

    def classify(self, fused: Tensor) -> Tensor:
        """The difference of the two logits: its sigmoid is the two-way softmax."""
        with torch.autocast(fused.device.type, enabled=False):
            logits = self.head(fused.float())
        return logits[:, 1] - logits[:, 0]

    def forward(self, planes: Tensor) -> Tensor:
        return self.classify(self.fused_maps(planes))

    def grad_cam(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """Scores, and Grad-CAM on the fused maps. A map peaks at its score, so an authentic image stays dark."""
        fused = self.fused_maps(planes).float()
        with torch.inference_mode(False), torch.enable_grad():
            tracked = fused.clone().requires_grad_()
            logits = self.classify(tracked)
            (gradient,) = torch.autograd.grad(logits.sum(), tracked)
        scores = logits.detach().sigmoid()
        cam = F.relu((gradient.mean((2, 3), keepdim=True) * fused).sum(1))
        return scores, cam / cam.amax((1, 2), keepdim=True).clamp(min=1e-20) * scores[:, None, None]
