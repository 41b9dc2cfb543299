"""Public names that are imported on first use, since the libraries behind them take seconds to load."""

import importlib
from collections.abc import Callable
from typing import Any


def lazy_attributes(package: str, **modules: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` that finds each name in the submodule given for it."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{modules[name]}", package), name)

    return find
