"""The detectors on offer. Listing them imports none of them."""

import importlib
import importlib.util
import re
import sys
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, overload
from weakref import WeakKeyDictionary

from ..datamodules.common.errors import FileError, UserError, choose
from ..datamodules.common.files import PathLike, read_json
from .catalogue import BUILT_IN, PAPERS, Entry

ENTRY_POINT_GROUP = "forgeryzoo.detectors"
SHIPPED = Path(__file__).parent / "weights" / "shipped"
"""A weights folder for each detector that comes trained."""

_OURS = BUILT_IN | PAPERS  # looked in first, as finding plug-ins reads every installed package
_registered: dict[str, tuple[Entry, type]] = {}
# A notebook's cell defines its class anew at each run, and detectors of the earlier class may still be saved.
_names: WeakKeyDictionary[type, str] = WeakKeyDictionary()


@overload
def register[T: type](name: T) -> T: ...
@overload
def register[T: type](name: str | None = None) -> Callable[[T], T]: ...
def register(name: Any = None) -> Any:
    """A class decorator that makes a detector known in this process, by default under its name in lower case."""
    if isinstance(name, type):
        return register()(name)

    def add(kind: Any) -> Any:
        chosen = name or kind.__name__.lower()
        if not hasattr(kind, "analyse"):
            raise UserError(f"{kind.__name__} is not a detector; register a subclass of Localiser or Detector")
        if chosen in _OURS or not re.fullmatch(r"\w[\w-]*", chosen):
            raise UserError(f"'{chosen}' cannot name a detector; take a new name of letters, digits and hyphens")
        summary = (kind.__doc__ or kind.__name__).strip().partition("\n")[0]
        learns = kind.views.__qualname__ != "Detector.views"
        _registered[chosen] = Entry(f"{kind.__module__}:{kind.__name__}", summary, learns), kind
        _names[kind] = chosen
        return kind

    return add


def import_script(script: PathLike) -> None:
    """Import a user's own file, for the detectors that it registers. Its neighbours can be imported too."""
    path = Path(script).resolve()
    if path.suffix != ".py" or not path.is_file() or not path.stem.isidentifier():
        raise FileError(script, "no such Python file, or its name is not a module's, like my_model.py")
    sys.path += [] if str(path.parent) in sys.path else [str(path.parent)]  # loader processes import it by name
    importlib.invalidate_caches()
    found = importlib.util.find_spec(path.stem)
    if not (found and found.origin and path.samefile(found.origin)):
        raise FileError(script, f"another module is already called {path.stem}; rename the file")
    importlib.import_module(path.stem)


def entries() -> dict[str, Entry]:
    """The built-in detectors, then those registered here, then those of installed plug-ins."""
    found = _OURS | {name: entry for name, (entry, _) in _registered.items()}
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
    if name in _registered:
        return _registered[name][1]
    entry = _OURS.get(name) or choose("detector", name, entries())
    module, _, attribute = entry.target.partition(":")
    return getattr(importlib.import_module(module, __package__), attribute)


def name_of(kind: type) -> str:
    if kind in _names:
        return _names[kind]
    for offered in (_OURS.copy, entries):
        for name, entry in offered().items():
            if entry.target.endswith(f":{kind.__name__}") and detector_class(name) is kind:
                return name
    raise UserError(f"{kind.__name__} is not registered; put @forgeryzoo.zoo.register above the class")


def provider_of(name: str) -> dict[str, str] | None:
    """For a card: the package or script that defines a detector which is not built in."""
    if name in _OURS:
        return None
    for point in entry_points(group=ENTRY_POINT_GROUP, name=name):
        if point.dist:
            return {"package": point.dist.name}
    file = getattr(sys.modules.get(detector_class(name).__module__), "__file__", None)
    return {"script": Path(file).name if file else "a notebook"}


def require(name: str, provider: Any, weights: PathLike) -> None:
    """Refuse weights whose detector is absent. What their card says is shown, and never imported."""
    if name in _OURS or name in entries():
        return
    stated = provider if isinstance(provider, dict) else {}
    if re.fullmatch(r"[A-Za-z0-9][\w.-]*", str(stated.get("package", ""))):
        mend = f"its card names the package {stated['package']}; if you trust that, `pip install {stated['package']}`"
    elif "script" in stated:
        mend = f"it was registered in {stated['script']!r}; import that first, or give it to --script"
    else:
        mend = "install the plug-in that provides it, or upgrade forgeryzoo"
    raise FileError(weights, f"needs the detector {name!r}, which is not installed; {mend}")


def create(name: str, **options: Any) -> Any:
    """A new, untrained detector."""
    kind = detector_class(name)
    try:
        return kind(**options)
    except TypeError as error:
        raise UserError(f"bad options for {name}: {error}") from error
