"""What people run: training, fine-tuning, prediction, the web page, the demo and the command line."""

from typing import TYPE_CHECKING

from ..datamodules.common.lazy import lazy_attributes

if TYPE_CHECKING:
    from .demonstration import demo
    from .exporting import export
    from .prediction import predict
    from .studies.running import study
    from .train.finetuning import finetune
    from .train.fitting import fit
    from .web.serving import create_app, serve

__all__ = ["create_app", "demo", "export", "finetune", "fit", "predict", "serve", "study"]
__getattr__ = lazy_attributes(
    __name__,
    create_app="web.serving",
    demo="demonstration",
    export="exporting",
    finetune="train.finetuning",
    fit="train.fitting",
    predict="prediction",
    serve="web.serving",
    study="studies.running",
)
