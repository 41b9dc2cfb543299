"""The frequency-based edge detector, and its soft targets."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers import conv_unit

TARGET_BLURS = (3, 7, 15)
STRIDE = 2
"""Edge maps have half the image's resolution."""

_HIGH_PASS = np.pad([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], 1)
_SRM = (
    np.pad([[-1, 2, -1], [2, -4, 2], [-1, 2, -1]], 1),
    np.array([[-1, 2, -2, 2, -1], [2, -6, 8, -6, 2], [-2, 8, -12, 8, -2], [2, -6, 8, -6, 2], [-1, 2, -2, 2, -1]]),
    np.pad([[0, 0, 0], [1, -2, 1], [0, 0, 0]], 1),
)
_SOBEL = np.pad([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], 1)
_LAPLACIAN = np.pad([[0, 1, 0], [1, -4, 1], [0, 1, 0]], 1)


def _fixed_filters() -> tuple[Tensor, Tensor]:
    """Six residual kernels, then three gradient kernels. Powers of two keep them zero-sum in bfloat16."""
    per_channel = [np.eye(3)[channel, :, None, None] * _HIGH_PASS for channel in range(3)]
    residuals = [kernel / 64 for kernel in per_channel] + [np.stack([kernel] * 3) / 128 for kernel in _SRM]
    gradients = [np.stack([kernel] * 3) / 512 for kernel in (_SOBEL, _SOBEL.T, _LAPLACIAN)]
    return torch.tensor(np.array(residuals)).float(), torch.tensor(np.array(gradients)).float()


def soft_targets(mask: np.ndarray) -> np.ndarray:
    """(3, H/2, W/2): the mask's boundary, blurred at three widths, each peaking at 1 on a straight edge."""
    boundary = cv2.morphologyEx(mask.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    targets = []
    for width in TARGET_BLURS:
        kernel = cv2.getGaussianKernel(width, 0)[:, 0]
        blurred = cv2.GaussianBlur(boundary, (width, width), 0) / np.float32(np.sort(kernel)[-2:].sum())
        targets.append(cv2.resize(blurred.clip(0, 1), None, fx=1 / STRIDE, fy=1 / STRIDE, interpolation=cv2.INTER_AREA))
    return np.stack(targets)


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv_unit(width, width, dilation=dilation), conv_unit(width, width, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.body(maps)


class EdgeDetector(nn.Module):
    residual_kernels: Tensor
    gradient_kernels: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, kernels in zip(("residual_kernels", "gradient_kernels"), _fixed_filters(), strict=True):
            self.register_buffer(name, kernels, persistent=False)
        self.frequency = conv_unit(6, width // 2, stride=2)
        self.gradient = conv_unit(3, width // 4, stride=2)
        self.structure = conv_unit(3, width // 4, stride=2)
        self.merge = conv_unit(width, width, stride=2)
        self.context = nn.Sequential(*(_Residual(width, dilation) for dilation in (1, 2, 4)))
        self.overall = nn.Conv2d(width, width, 1)
        self.head = nn.Sequential(
            conv_unit(width, width), nn.Conv2d(width, 4 * len(TARGET_BLURS), 1), nn.PixelShuffle(2)
        )
        nn.init.constant_(self.head[1].bias, -3.0)  # type: ignore[arg-type]

    def forward(self, pixels: Tensor) -> Tensor:
        """(N, H, W, 3) uint8 to (N, 3, H/2, W/2) logits, one map for each width of target."""
        # Whole numbers up to 128 are exact in bfloat16, so faint residuals survive.
        centred = (pixels.float() - 128).permute(0, 3, 1, 2)
        branches = [
            self.frequency(F.hardtanh(F.conv2d(centred, self.residual_kernels, padding=2), -2, 2)),
            self.gradient(F.conv2d(centred, self.gradient_kernels, padding=2).abs()),
            self.structure(centred / 64),
        ]
        maps = self.context(self.merge(torch.cat(branches, 1)))
        return self.head(maps + self.overall(maps.mean((2, 3), keepdim=True)))
