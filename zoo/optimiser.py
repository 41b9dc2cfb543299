"""AdamW, with Muon for the matrices on request."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_NARROWEST = 8  # below this a matrix has too few directions to even out
_ADAM_RMS = 0.2  # steps of this size let one learning rate serve both methods (arXiv 2502.16982)
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors with values near 1, by Newton-Schulz iteration (Jordan et al. 2024).

    PyTorch's and timm's Muon always do this in bfloat16, which crawls on a CPU that lacks it.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def _suits_muon(parameter: Tensor) -> bool:
    depthwise = parameter.ndim > 2 and parameter.shape[1] == 1
    return parameter.ndim > 1 and not depthwise and min(len(parameter), parameter[0].numel()) >= _NARROWEST


class Optimiser(torch.optim.AdamW):
    """Each stage has its `share` of the rate. Weight decay is on matrices and kernels only."""

    def __init__(self, stages: Iterable[tuple[nn.Module, float]], rate: float, decay: float, muon: bool, fused: bool):
        groups: dict[tuple[float, bool, bool], list[nn.Parameter]] = {}
        for stage, share in stages:
            for parameter in (parameter for parameter in stage.parameters() if parameter.requires_grad):
                kind = share, parameter.squeeze().ndim > 1, muon and _suits_muon(parameter)
                groups.setdefault(kind, []).append(parameter)
        described = [
            {"params": members, "share": share, "lr": rate * share, "weight_decay": decay * matrix, "muon": by_muon}
            for (share, matrix, by_muon), members in groups.items()
        ]
        super().__init__(described, rate, fused=fused)

    @torch.no_grad()
    def _muon_step(self, parameter: Tensor, rate: float, decay: float) -> None:
        if (gradient := parameter.grad) is None:
            return
        if not (state := self.state[parameter]):
            state.update(momentum=torch.zeros_like(gradient), step=torch.zeros(()))  # AdamW wants a step on loading
        momentum = state["momentum"]
        ahead = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
        update = orthogonalised(ahead).reshape(parameter.shape)
        parameter.mul_(1 - rate * decay).sub_(update, alpha=rate * _ADAM_RMS * max(ahead.shape) ** 0.5)
        parameter.grad = None  # so AdamW passes it by

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for parameter in group["params"] if group["muon"] else ():
                self._muon_step(parameter, group["lr"], group["weight_decay"])
        super().step()
        return loss
