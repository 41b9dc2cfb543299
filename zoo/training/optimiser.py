"""AdamW, with Muon for the matrices on request."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn

from .muon import muon_step, suits_muon


class Optimiser(torch.optim.AdamW):
    """Each stage has its `share` of the rate and is clipped apart. Weight decay is on matrices and kernels only."""

    def __init__(self, stages: Sequence[tuple[nn.Module, float]], rate: float, decay: float, muon: bool):
        groups: dict[tuple[float, bool, bool], list[nn.Parameter]] = {}
        for stage, share in stages:
            for parameter in (parameter for parameter in stage.parameters() if parameter.requires_grad):
                kind = share, parameter.squeeze().ndim > 1, muon and suits_muon(parameter)
                groups.setdefault(kind, []).append(parameter)
        described = [
            {"params": members, "share": share, "lr": rate * share, "weight_decay": decay * matrix, "muon": by_muon}
            for (share, matrix, by_muon), members in groups.items()
        ]
        super().__init__(described, rate, fused=True)
        self._step_supports_amp_scaling = False  # gradients must arrive unscaled, to be clipped
        self._stages = [list(stage.parameters()) for stage, _ in stages]

    def _muon_step(self, group: dict[str, Any]) -> None:
        parameters = [parameter for parameter in group["params"] if parameter.grad is not None]
        for parameter in (parameter for parameter in parameters if not self.state[parameter]):
            # AdamW wants a step on loading.
            self.state[parameter].update(momentum=torch.zeros_like(parameter), step=torch.zeros(()))
        if parameters:
            muon_step(parameters, [self.state[p]["momentum"] for p in parameters], group["lr"], group["weight_decay"])
        for parameter in parameters:
            parameter.grad = None  # so AdamW passes it by

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for parameters in self._stages:
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        for group in self.param_groups:
            if group["muon"]:
                self._muon_step(group)
        super().step()
        return loss
