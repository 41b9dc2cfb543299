"""A digest of the code behind a detector that is not ours, wherever it was written."""

import dis
import functools
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from ....datamodules.common.hashing import digest

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_PLAIN = str | bytes | int | float | complex | None | range | slice | Path | np.generic


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.cache
def _file_digest(file: str) -> str:
    return digest(Path(file).read_bytes()) if Path(file).is_file() else ""


class _Walk:
    """Follows a user's objects to the bytecode and constants that they use, since a notebook has no file to hash.

    It stops at installed libraries, each part of which counts by its name and, with `libraries`, its source file.
    """

    def __init__(self, package: str, libraries: bool) -> None:
        self.package, self.libraries, self.parts = package, libraries, list[object]()
        self._seen: dict[int, object] = {}

    def _is_users(self, module: str | None) -> bool:
        top, file = (module or "").partition(".")[0], getattr(sys.modules.get(module or ""), "__file__", None) or ""
        if top == "forgeryzoo" or top in sys.stdlib_module_names:
            return False
        return top == self.package or not file.startswith(_INSTALLED)

    def visit(self, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self.parts.append(value)
        elif isinstance(value, set | frozenset):
            self.parts.append(sorted(repr(member) for member in value if isinstance(member, _PLAIN)))
        elif id(value) not in self._seen:
            self._seen[id(value)] = value  # held, so that its id is not used again
            for part in self._parts_of(value):
                self.visit(part)

    def _parts_of(self, value: Any) -> Iterator[object]:
        if isinstance(value, list | tuple | dict):
            yield from value.items() if isinstance(value, dict) else value
        elif isinstance(value, np.ndarray | torch.Tensor):
            array = value if isinstance(value, np.ndarray) else value.detach().cpu().double().numpy()
            yield "" if array.dtype.hasobject else digest(array.tobytes())
        elif isinstance(value, functools.partial):
            yield value.func, value.args, value.keywords
        elif isinstance(value, FunctionType) and self._is_users(value.__globals__.get("__name__")):
            yield from self._function(value)
        elif isinstance(value, type) and self._is_users(value.__module__):
            yield value.__bases__, {k: v for k, v in vars(value).items() if k[:2] != "__" or callable(v)}
        elif isinstance(value, type | FunctionType):
            file = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
            yield value.__qualname__, self.libraries and _file_digest(file), vars(value).get("__wrapped__")
        elif isinstance(value, torch.nn.Module):
            public = {key: held for key, held in vars(value).items() if key[0] != "_"}
            yield type(value), public, list(value.children())
        elif not isinstance(value, ModuleType):
            yield type(value), [getattr(value, name, None) for name in ("__func__", "__wrapped__", "fget")]
            yield getattr(value, "__dict__", None) if self._is_users(type(value).__module__) else None

    def _function(self, function: FunctionType) -> Iterator[object]:
        yield function.__defaults__, function.__kwdefaults__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet filled
                yield cell.cell_contents
        for code in _nested(function.__code__):
            yield code.co_code, code.co_names, code.co_consts
            scopes = [function.__globals__]
            for step in dis.get_instructions(code):
                if step.opname == "IMPORT_NAME":
                    scopes += self._imported(step.argval, function.__globals__.get("__package__"))
            for scope in scopes:  # grows, for `helpers.blocks.stem`
                for found in (scope[name] for name in code.co_names if name in scope):
                    if not isinstance(found, ModuleType):
                        yield found
                    elif self._is_users(found.__name__) and not any(vars(found) is known for known in scopes):
                        scopes.append(vars(found))

    def _imported(self, name: str, package: str | None) -> Iterator[dict[str, Any]]:
        """A module of the user's that a function imports for itself, absolutely or from its own package."""
        for candidate in filter(None, (name, package and f"{package}.{name}".rstrip("."))):
            with suppress(ImportError):
                top = candidate.partition(".")[0]
                origin = getattr(None if top in sys.modules else importlib.util.find_spec(top), "origin", None)
                if self._is_users(top) and (top in sys.modules or not (origin or "").startswith(_INSTALLED)):
                    yield vars(importlib.import_module(candidate))


def user_code(kind: type, modules: Iterable[object] = (), libraries: bool = True) -> str:
    """Of a detector's class and the modules that one of its instances holds."""
    walk = _Walk(kind.__module__.partition(".")[0], libraries)
    walk.visit([kind, list(modules)])
    return digest(repr(walk.parts).encode(errors="backslashreplace"))
