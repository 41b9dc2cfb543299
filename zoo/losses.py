"""Losses that several detectors share. All take logits."""

import torch.nn.functional as F
from torch import Tensor


def binary_cross_entropy(logits: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits.float(), target.float(), weight)


def dice(logits: Tensor, mask: Tensor) -> Tensor:
    from segmentation_models_pytorch.losses import DiceLoss

    return DiceLoss("binary", smooth=1)(logits.float()[:, None], mask.float()[:, None])


def grow(mask: Tensor, side: int) -> Tensor:
    """Dilate (N, 1, H, W) floats by a square."""
    rows = F.max_pool2d(mask, (side, 1), 1, (side // 2, 0))
    return F.max_pool2d(rows, (1, side), 1, (0, side // 2))
