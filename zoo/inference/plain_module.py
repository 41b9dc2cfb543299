"""Running detectors without Lightning, which takes twice as long to import as torch does."""

import inspect
import sys
from importlib.metadata import entry_points
from typing import Any

import torch
from torch import nn

from ..registry import ENTRY_POINT_GROUP

_inference_only = False


class PlainModule(nn.Module):
    """As much of a LightningModule as the built-in detectors use until they are trained."""

    def __init__(self) -> None:
        super().__init__()
        self.hparams: dict[str, Any] = {}

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    def save_hyperparameters(self) -> None:
        """The arguments of this object's constructors that are under way. A subclass's win."""
        frame: Any = sys._getframe(1)
        while frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is self:
            names, _, others, values = inspect.getargvalues(frame)
            self.hparams |= {name: values[name] for name in names[1:]} | (values[others] if others else {})
            frame = frame.f_back


def declare_inference_only() -> None:
    """For a process of our own that will never train. Call it before any detector is imported."""
    global _inference_only
    _inference_only = True


def detector_base() -> type[nn.Module]:
    """A plug-in may use any part of Lightning, so it always gets the real class."""
    if _inference_only and not entry_points(group=ENTRY_POINT_GROUP):
        return PlainModule
    from lightning import LightningModule

    return LightningModule
