"""Pickled annotations, read without running anything that the file names."""

import io
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import FileError
from ..common.files import read_bytes


class _NumberType:
    """Stands in for `numpy.dtype`, which could also describe arrays of pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biuf":
            raise pickle.UnpicklingError(f"it holds arrays of {code}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _numbers(raw: bytes, kind: _NumberType, shape: tuple[int, ...], order: Any = "C") -> Any:
    return np.frombuffer(raw, kind.dtype).reshape(shape, order=order).tolist()


class _Array(list[Any]):
    """A NumPy array, read as nested lists."""

    def __init__(self, *_: object) -> None:
        super().__init__()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, fortran, raw = state
        self.extend(_numbers(raw, kind, shape, "F" if fortran else "C"))


_STAND_INS: dict[tuple[str, str], Callable[..., Any]] = {
    ("numpy", "ndarray"): _Array,
    ("numpy", "_reconstruct"): _Array,
    ("numpy", "_frombuffer"): _numbers,
    ("numpy", "dtype"): _NumberType,
    ("numpy", "scalar"): lambda kind, raw: _numbers(raw, kind, ()),
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (stand_in := _STAND_INS.get((module.partition(".")[0], name))) is None:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return stand_in


def read_pickle(path: Path) -> Any:
    try:
        return _Unpickler(io.BytesIO(read_bytes(path))).load()
    except (pickle.UnpicklingError, EOFError, ValueError, TypeError, AttributeError, IndexError) as error:
        raise FileError(path, f"not a pickle of plain numbers and text ({error}); download it again") from error
