"""Terms that several of the papers' losses have. Masks and logits are (N, H, W)."""

from torch import Tensor

from ..losses import binary_cross_entropy, grow


def weighted_cross_entropy(logits: Tensor, mask: Tensor) -> Tensor:
    """A forged pixel counts five times, as in CAT-Net and TruFor."""
    weight = 1 + 4 * mask.float()
    return binary_cross_entropy(logits, mask, weight / weight.mean())


def squared_dice(logits: Tensor, mask: Tensor) -> Tensor:
    """Over the whole batch, so that an authentic image has a gradient too."""
    found, truth = logits.float().sigmoid(), mask.float()
    return 1 - (2 * (found * truth).sum() + 1) / (found.square().sum() + truth.sum() + 1)


def boundary(mask: Tensor, outside: int, inside: int) -> Tensor:
    """The band between the mask dilated and eroded by squares of these sides, as floats."""
    plane = mask.float()[:, None]
    return (grow(plane, outside) * grow(1 - plane, inside))[:, 0]
