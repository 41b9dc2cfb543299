"""Muon's update, for all matrices of one shape at once."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NARROWEST = 8  # below this a matrix has too few directions to even out
_ADAM_RMS = 0.2  # steps of this size let one learning rate serve both methods (arXiv 2502.16982)
_POLYNOMIAL, _ITERATIONS = [(3.4445, -4.7750, 2.0315)], 5


def suits_muon(parameter: Tensor) -> bool:
    depthwise = parameter.ndim > 2 and parameter.shape[1] == 1
    return parameter.ndim > 1 and not depthwise and min(len(parameter), parameter[0].numel()) >= _NARROWEST


@torch.no_grad()
def muon_step(parameters: Sequence[Tensor], momenta: Sequence[Tensor], rate: float, decay: float) -> None:
    from timm.optim.muon import zeropower_via_newtonschulz

    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    torch._foreach_lerp_(list(momenta), gradients, 1 - _MOMENTUM)
    alike = defaultdict(list)
    for parameter, ahead in zip(parameters, torch._foreach_lerp(gradients, list(momenta), _MOMENTUM), strict=True):
        alike[parameter.shape].append((parameter, ahead))
    torch._foreach_mul_(list(parameters), 1 - rate * decay)
    for shape, pairs in alike.items():
        stacked = torch.stack([ahead for _, ahead in pairs]).flatten(2)
        # In float32 on a CPU, since bfloat16 crawls on one that lacks it.
        dtype = torch.bfloat16 if stacked.is_cuda else torch.float32
        updates = zeropower_via_newtonschulz(stacked, _ITERATIONS, _POLYNOMIAL, dtype=dtype).to(stacked.dtype)
        step = rate * _ADAM_RMS * max(stacked.shape[1:]) ** 0.5
        torch._foreach_sub_([parameter for parameter, _ in pairs], updates.reshape(-1, *shape).unbind(), alpha=step)
