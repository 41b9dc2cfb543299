"""Samples to predictions: the detectors, their registry and their weights."""

from typing import TYPE_CHECKING

from ..datamodules.common.lazy import lazy_attributes
from .registry import create, names, register

if TYPE_CHECKING:
    from .detector import Detector
    from .localiser import Localiser
    from .prediction import Prediction
    from .weights.loading import load

__all__ = ["Detector", "Localiser", "Prediction", "create", "load", "names", "register"]
__getattr__ = lazy_attributes(
    __name__, Detector="detector", Localiser="localiser", Prediction="prediction", load="weights.loading"
)
