"""The authors' four losses and their schedules, and ours for whole pages."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..losses import binary_cross_entropy, grow
from .network import Output

_LEVEL_WEIGHTS = (0.25, 0.5, 1.0, 1.0)


def focal(margin: Tensor, target: Tensor, forged_weight: float = 1.0) -> Tensor:
    """Two-class focal loss with gamma 2, from the difference of the two logits."""
    wrong = margin * (1 - 2 * target)
    return -((1 + (forged_weight - 1) * target) * wrong.sigmoid().square() * F.logsigmoid(-wrong)).mean()


def _mean_where(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def soft_f1(logits: Tensor, mask: Tensor, bandwidth: float | Tensor) -> Tensor:
    """One minus a differentiable F1, averaged over the images that hold tampering."""
    found, area = (logits / bandwidth).sigmoid(), mask.sum((1, 2))
    return _mean_where(1 - 2 * (found * mask).sum((1, 2)) / (found.sum((1, 2)) + area + 1e-6), area > 0)


def activation_contrast(activities: list[Tensor], mask: Tensor) -> Tensor:
    """Asks the filters to respond more inside the mask than in the strongest tenth outside it."""
    share = mask.mean((1, 2))
    cells, penalties = F.avg_pool2d(mask[:, None], 2), []
    for activity, weight in zip(activities, _LEVEL_WEIGHTS, strict=True):
        cells = F.avg_pool2d(cells, 2)
        inside = grow((cells > 0).float(), 3).flatten(1)
        activity = activity.flatten(1)
        within = (activity * inside).sum(1) / inside.sum(1).clamp(min=1)
        strongest = (activity * (1 - inside)).topk(max(activity.shape[1] // 10, 1)).values
        taken = torch.arange(strongest.shape[1], device=mask.device) < ((1 - inside).sum(1, keepdim=True) / 10).ceil()
        beyond = (strongest * taken).sum(1) / taken.sum(1).clamp(min=1)
        penalty = F.relu(0.6 - (within - beyond) / (within + beyond + 1e-6)).square()
        penalties.append(weight * _mean_where(penalty, (share > 0) & (share <= 0.5)))
    return torch.stack(penalties).sum() / sum(_LEVEL_WEIGHTS)


def diffnet_losses(output: Output, mask: Tensor, forged_weight: float, progress: Tensor) -> dict[str, Tensor]:
    mask = mask.float()
    bandwidth = 0.1 ** (progress / 0.8).clamp(max=1)
    return {
        "pixel": focal(output.margin, mask, forged_weight),
        "image": 0.1 * focal(output.image_logits, mask.amax((1, 2))),
        "soft_f1": 0.5 * (progress / 0.05).clamp(max=1) * soft_f1(output.logits, mask, bandwidth),
        "contrast": 0.02 * (progress / 0.1 - 1).clamp(0, 1) * activation_contrast(output.activities, mask),
    }


def page_losses(output: Output, mask: Tensor, forged_weight: float) -> dict[str, Tensor]:
    """An F1 over the whole batch, in which clean crops count too.

    The authors' F1 sees only crops that hold an edit, and so rewards marking the likeliest word of any crop.
    """
    mask, found = mask.float(), output.logits.sigmoid()
    area, hits = mask.sum((1, 2)), (found * mask).sum((1, 2))
    weights = (area + 256).rsqrt()  # or one large edit would outweigh fifty digits
    false = (found.sum((1, 2)) - hits).sum() * (weights * area).sum() / area.sum().clamp(min=1)
    return {
        "pixel": 2 * binary_cross_entropy(output.logits, mask, 1 + (forged_weight - 1) * mask),
        "image": 0.1 * binary_cross_entropy(output.image_logits, area > 0),
        "soft_f1": 1 - (2 * (weights * hits).sum() + 1) / ((weights * (hits + area)).sum() + false + 1),
    }
