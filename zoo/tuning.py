"""Training only part of a detector."""

import re
from typing import TYPE_CHECKING

from torch import nn

from ..datamodules.errors import UserError, unknown
from .lora import add_lora

if TYPE_CHECKING:
    from .detector import Detector

MODES = ("all", "head", "lora")
_RANK = 8


def _adaptable(layer: nn.Module) -> bool:
    plain = type(layer) is nn.Linear or (type(layer) is nn.Conv2d and layer.groups == 1)
    return plain and not getattr(layer, "weight_is_read", False)


def restrict_training(detector: "Detector", mode: str) -> None:
    """`head` freezes the backbones. `lora` also gives them adapters, which are merged when training ends.

    A backbone that has adapters of its own keeps them, and `lora` trains those.
    """
    if mode not in MODES:
        raise unknown("--train", mode, MODES)
    if mode != "all" and not detector.backbones:
        raise UserError(f"{type(detector).__name__} names no backbone to freeze; use --train all")
    for name in detector.backbones if mode != "all" else ():
        backbone = detector.network.get_submodule(name)
        if mode == "head":
            backbone.requires_grad_(False)
        elif not any(".lora_" in key for key in backbone.state_dict()):
            layers = [re.escape(path) for path, layer in backbone.named_modules() if _adaptable(layer)]
            add_lora(backbone, "|".join(layers), _RANK, 2 * _RANK)
            detector.adapted.append(name)
