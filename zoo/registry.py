"""The detectors on offer. Listing them imports none of them."""

import importlib
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ..datamodules.common.errors import UserError, choose
from ..datamodules.common.files import read_json
from .catalogue import BUILT_IN, Entry
from .catalogue_of_papers import PAPERS

ENTRY_POINT_GROUP = "forgeryzoo.detectors"
SHIPPED = Path(__file__).parent / "weights" / "shipped"
"""A weights folder for each detector that comes trained."""


def entries() -> dict[str, Entry]:
    """The built-in detectors, then those of installed plug-ins."""
    found = BUILT_IN | PAPERS
    for point in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(point.name, Entry(point.value, f"Plug-in from {point.dist.name if point.dist else '?'}"))
    return found


def names() -> list[str]:
    return list(entries())


def shipped_names() -> list[str]:
    return [name for name in BUILT_IN if (SHIPPED / name).is_dir()]


def shipped_licence(name: str) -> str:
    return read_json(SHIPPED / name / "card.json")["licence"]


def detector_class(name: str) -> Any:
    module, _, attribute = choose("detector", name, entries()).target.partition(":")
    return getattr(importlib.import_module(module, __package__), attribute)


def name_of(kind: type) -> str:
    for name, entry in entries().items():
        if entry.target.endswith(f":{kind.__name__}") and detector_class(name) is kind:
            return name
    raise UserError(f"{kind.__name__} is not registered; add it to the entry points of {ENTRY_POINT_GROUP}")


def create(name: str, **options: Any) -> Any:
    """A new, untrained detector."""
    kind = detector_class(name)
    try:
        return kind(**options)
    except TypeError as error:
        raise UserError(f"bad options for {name}: {error}") from error
