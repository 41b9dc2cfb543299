"""IMDLBenCo's own code, for comparison. Install it with `pip install --no-deps imdlbenco`."""

import contextlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from ...datamodules.training import augmentation  # noqa: F401  (turns off the update check of albumentations, which it imports)

_PACKAGES = ("", ".evaluation", ".model_zoo", ".model_zoo.cat_net", ".training_scripts", ".training_scripts.utils")


def imdlbenco(module: str) -> ModuleType | None:
    """One of its modules, or None if it is not installed.

    Its packages import every model with dependencies that clash with ours, so they are not run.
    """
    if "IMDLBenCo" not in sys.modules:
        if not (found := importlib.util.find_spec("IMDLBenCo")) or not found.origin:
            return None
        for name in _PACKAGES:
            package = sys.modules[f"IMDLBenCo{name}"] = ModuleType(f"IMDLBenCo{name}")
            package.__path__ = [str(Path(found.origin).parent.joinpath(*name.split(".")))]
    with contextlib.redirect_stdout(None):  # it prints on import
        return importlib.import_module(f"IMDLBenCo.{module}")
