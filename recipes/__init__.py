"""What people run: training, fine-tuning, prediction, the web page, the demo and the command line."""

from typing import TYPE_CHECKING

from ..datamodules.lazy import lazy_attributes

if TYPE_CHECKING:
    from .demonstration import demo
    from .exporting import export
    from .finetuning import finetune
    from .prediction import predict
    from .serving import create_app, serve
    from .training import fit

__all__ = ["create_app", "demo", "export", "finetune", "fit", "predict", "serve"]
__getattr__ = lazy_attributes(
    __name__,
    create_app="serving",
    demo="demonstration",
    export="exporting",
    finetune="finetuning",
    fit="training",
    predict="prediction",
    serve="serving",
)
