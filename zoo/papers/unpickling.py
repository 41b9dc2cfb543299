"""What `torch.save` wrote, with tensors and plain values alone brought back to life."""

import io
import os
import pickle
import re
import zipfile
from collections import OrderedDict
from typing import IO, Any

import torch
from torch import Tensor

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike

# What training scripts save beside their tensors: their options, and their best score as a NumPy scalar.
_BYSTANDERS = (
    "argparse.Namespace",
    "pathlib.PosixPath",
    "pathlib._local.PosixPath",
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
)
_STORAGES = {"Float": "float32", "Double": "float64", "Half": "float16", "Long": "int64", "Int": "int32"}


class _Inert:
    """Is built in place of each bystander, and does nothing but keep its attributes."""

    def __init__(self, *_: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        self.__dict__.update(state if isinstance(state, dict) else {})


class _OldFormat(pickle.Unpickler):
    """PyTorch before 1.6, as in CAT-Net and MVSS-Net, wrote five pickles, then each storage's length and bytes.

    `torch.load` reads those only by running whatever they name.
    """

    def __init__(self, file: IO[bytes], storages: dict[str, Tensor], size: int) -> None:
        super().__init__(file)
        self.storages, self.room = storages, size

    def find_class(self, module: str, name: str) -> Any:
        known = {
            **dict.fromkeys((*_BYSTANDERS, "_codecs.encode"), _Inert),
            **{f"torch.{kind}Storage": getattr(torch, dtype) for kind, dtype in _STORAGES.items()},
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda flat, at, shape, strides, *_: flat.as_strided(shape, strides, at),
        }
        if f"{module}.{name}" not in known:
            raise pickle.UnpicklingError(f"GLOBAL {module}.{name}")
        return known[f"{module}.{name}"]

    def persistent_load(self, reference: Any) -> Tensor:
        _, dtype, key, _, length, _ = reference
        if key not in self.storages:
            self.room -= length * dtype.itemsize
            if self.room < 0:
                raise EOFError
            self.storages[key] = torch.zeros(length, dtype=dtype)
        return self.storages[key]


def _from_old_format(file: Any) -> Any:
    storages: dict[str, Tensor] = {}
    size, _ = file.seek(0, os.SEEK_END), file.seek(0)
    *_, stored, keys = (_OldFormat(file, storages, size).load() for _ in range(5))
    if set(keys) != set(storages):
        raise EOFError
    for storage in (storages[key] for key in keys):
        length = int.from_bytes(file.read(8), "little")
        if length != len(storage) or file.readinto(storage.numpy()) != storage.nbytes:
            raise EOFError
    return stored


def unpickled(path: PathLike) -> Any:
    """From a checkpoint, or from a zip archive that holds one."""
    with open(path, "rb") as opened:
        file: IO[bytes] = opened
        if _is_zip(file):
            with zipfile.ZipFile(file) as archive:
                inner = [name for name in archive.namelist() if re.fullmatch(r"(?!__MACOSX).*\.pth(\.tar)?", name)]
                if len(inner) > 1:
                    raise FileError(path, "holds several checkpoints; unpack it and name one")
                file = io.BytesIO(archive.read(inner[0])) if inner else file
        if not _is_zip(file):
            return _from_old_format(file)
        mapped = file is opened  # which leaves the optimiser's state unread
        with torch.serialization.safe_globals([(_Inert, name) for name in _BYSTANDERS]):
            return torch.load(path if mapped else file, "cpu", weights_only=True, mmap=mapped)


def _is_zip(file: IO[bytes]) -> bool:
    """By its start: `zipfile.is_zipfile` searches the end, where raw tensors can match by chance."""
    _, start, _ = file.seek(0), file.read(4), file.seek(0)
    return start == b"PK\x03\x04"
