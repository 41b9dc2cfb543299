"""What to call a model in results and reports. No name holds a local path."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...datamodules.common.files import PathLike
from .loading import split_options

if TYPE_CHECKING:
    from ..detector import Detector

type Model = PathLike | Detector
type Models = Sequence[Model] | Mapping[str, Model]


def without_paths(value: Any) -> Any:
    local = isinstance(value, str) and (os.path.isabs(value) or (os.sep in value and os.path.exists(value)))
    return Path(value).name if local else value


def split_name(text: str, is_target: Any) -> tuple[str, str] | None:
    """Split `NAME=TARGET`, where either side may hold an equals sign of its own."""
    cuts = [(text[: found.start()], text[found.end() :]) for found in re.finditer("=", text) if found.start()]
    return next((cut for cut in cuts if is_target(cut[1])), cuts[0] if cuts else None)


def _default_name(model: Model, depth: int) -> str:
    if not isinstance(model, str | os.PathLike):
        return type(model).__name__.lower()
    name, options = split_options(model)
    name = "/".join(Path(name).resolve().parts[-depth:]) if Path(name).exists() else name
    return name + ("@" + ",".join(f"{key}={without_paths(value)}" for key, value in options.items()) if options else "")


def name_models(models: Models) -> list[tuple[str, Model]]:
    if isinstance(models, Mapping):
        return list(models.items())
    short = Counter(_default_name(model, 1) for model in models)
    named: list[tuple[str, Model]] = []
    for model in models:
        labelled = isinstance(model, str) and "=" in model.partition("@")[0] and not Path(model).exists()
        explicit = split_name(str(model), lambda target: "=" not in target.partition("@")[0]) if labelled else None
        named.append(explicit or (_default_name(model, 1 if short[_default_name(model, 1)] == 1 else 2), model))
    return named
