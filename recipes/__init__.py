"""What people run: training recipes, prediction, the demo and the command line."""

from typing import TYPE_CHECKING

from ..datamodules.lazy import lazy_attributes

if TYPE_CHECKING:
    from .demonstration import demo
    from .prediction import predict
    from .training import fit

__all__ = ["demo", "fit", "predict"]
__getattr__ = lazy_attributes(__name__, demo="demonstration", fit="training", predict="prediction")
