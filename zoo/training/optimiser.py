"""AdamW, with Muon for the matrices on request."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_NARROWEST = 8  # below this a matrix has too few directions to even out
_ADAM_RMS = 0.2  # steps of this size let one learning rate serve both methods (arXiv 2502.16982)
_POLYNOMIAL, _ITERATIONS = [(3.4445, -4.7750, 2.0315)], 5


def _suits_muon(parameter: Tensor) -> bool:
    depthwise = parameter.ndim > 2 and parameter.shape[1] == 1
    return parameter.ndim > 1 and not depthwise and min(len(parameter), parameter[0].numel()) >= _NARROWEST


class Optimiser(torch.optim.AdamW):
    """Each stage has its `share` of the rate and is clipped apart. Weight decay is on matrices and kernels only."""

    def __init__(self, stages: Sequence[tuple[nn.Module, float]], rate: float, decay: float, muon: bool):
        groups: dict[tuple[float, bool, bool], list[nn.Parameter]] = {}
        for stage, share in stages:
            for parameter in (parameter for parameter in stage.parameters() if parameter.requires_grad):
                kind = share, parameter.squeeze().ndim > 1, muon and _suits_muon(parameter)
                groups.setdefault(kind, []).append(parameter)
        described = [
            {"params": members, "share": share, "lr": rate * share, "weight_decay": decay * matrix, "muon": by_muon}
            for (share, matrix, by_muon), members in groups.items()
        ]
        super().__init__(described, rate, fused=True)
        self._step_supports_amp_scaling = False  # gradients must arrive unscaled, to be clipped
        self._stages = [list(stage.parameters()) for stage, _ in stages]

    @torch.no_grad()
    def _muon_step(self, parameter: Tensor, rate: float, decay: float) -> None:
        from timm.optim.muon import zeropower_via_newtonschulz

        if (gradient := parameter.grad) is None:
            return
        if not (state := self.state[parameter]):
            state.update(momentum=torch.zeros_like(gradient), step=torch.zeros(()))  # AdamW wants a step on loading
        momentum = state["momentum"]
        ahead = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
        # In float32, since bfloat16 crawls on a CPU that lacks it.
        update = zeropower_via_newtonschulz(ahead, _ITERATIONS, _POLYNOMIAL, dtype=torch.float32).reshape(
            parameter.shape
        )
        parameter.mul_(1 - rate * decay).sub_(update, alpha=rate * _ADAM_RMS * max(ahead.shape) ** 0.5)
        parameter.grad = None  # so AdamW passes it by

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for parameters in self._stages:
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        for group in self.param_groups:
            for parameter in group["params"] if group["muon"] else ():
                self._muon_step(parameter, group["lr"], group["weight_decay"])
        super().step()
        return loss
