"""Training only part of a detector: frozen backbones, and low-rank adapters through peft."""

import re
from typing import Any

from torch import nn

from ...datamodules.common.errors import UserError, unknown

MODES = ("all", "head", "lora")
_RANK = 8


def add_lora(backbone: nn.Module, layers: str, rank: int, alpha: float) -> None:
    """Adapt the layers whose names match the pattern, and freeze everything else."""
    from peft import LoraConfig, inject_adapter_in_model

    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=alpha, target_modules=layers), backbone)


def merge_lora(backbone: nn.Module) -> None:
    """Add each adapter into its layer, so that it costs nothing at inference."""
    from peft.tuners.lora import LoraLayer

    for name, layer in list(backbone.named_modules()):
        if isinstance(layer, LoraLayer):
            layer.merge()
            backbone.set_submodule(name, layer.get_base_layer())


def backbone_keys(owner: nn.Module, prefix: str) -> set[str]:
    """The state keys below `prefix` that are not adapters."""
    return {key for key in owner.state_dict() if key.startswith(prefix) and ".lora_" not in key}


def _adaptable(layer: nn.Module) -> bool:
    return type(layer) is nn.Linear or (type(layer) is nn.Conv2d and layer.groups == 1)


def restrict_training(detector: Any, mode: str | None) -> None:
    """`all` unfreezes the backbones and `head` freezes them. `lora` gives them adapters, merged when training ends.

    A backbone that has adapters of its own keeps them, and `lora` trains those. None changes nothing.
    """
    if mode not in (None, *MODES):
        raise unknown("--train", mode, MODES)
    if mode in ("head", "lora") and not detector.backbones:
        raise UserError(f"{type(detector).__name__} names no backbone to freeze; use --train all")
    for name in detector.backbones if mode else ():
        backbone = detector.network.get_submodule(name)
        if mode != "lora":
            backbone.requires_grad_(mode == "all")
        elif not any(".lora_" in key for key in backbone.state_dict()):
            layers = [re.escape(path) for path, layer in backbone.named_modules() if _adaptable(layer)]
            add_lora(backbone, "|".join(layers), _RANK, 2 * _RANK)
            detector.adapted.append(name)
