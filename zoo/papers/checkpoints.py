"""Other people's checkpoint files, read without running anything in them."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import PathLike, describe
from .unpickling import unpickled

Tensors = dict[str, Tensor]
Rules = Sequence[tuple[str, Any]]
"""Patterns with their replacements, applied in turn. None drops the tensors that match."""

INNER_MODEL: Rules = ((r"^(?!model\.)", None), (r"^model\.", ""))
"""IMDLBenCo wraps some networks together with their loss."""


@dataclass(frozen=True)
class Checkpoint:
    tensors: Tensors
    key: str | None
    """Under which the file holds them, if it holds more."""
    options: dict[str, Any]
    """The command line of the run that wrote it."""
    trained: int
    """How many tensors that run was training, where it tells."""


def read_checkpoint(path: PathLike) -> Checkpoint:
    try:
        stored = unpickled(path)
    except OSError as error:
        raise FileError(path, describe(error)) from error
    except FileError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        if foreign := re.search(r"GLOBAL (\S+)", str(error)):
            raise FileError(path, f"holds a {foreign[1]}, which could run code; save the state dict alone") from error
        raise FileError(path, "not a whole PyTorch checkpoint; copy or download it again") from error
    whole = stored if isinstance(stored, Mapping) else {}
    key = next((key for key in ("state_dict", "model", "network") if key in whole), None)
    tensors = whole[key] if key else whole
    if not (tensors and isinstance(tensors, Mapping) and all(isinstance(one, Tensor) for one in tensors.values())):
        raise FileError(path, "holds no state dict, alone or under `state_dict` or `model`")
    if any(str(name).startswith("base_model.") for name in tensors):
        cause = "ForensicHub's Mask2LabelWrapper trained it on labels alone, at a size that it does not record"
        raise FileError(path, f"{cause}; run it there and rank its answers with --predictions")
    options = getattr(whole.get("args"), "__dict__", {})
    trained = len((whole.get("optimizer") or {}).get("state", ()))
    return Checkpoint({str(name).removeprefix("module."): one for name, one in tensors.items()}, key, options, trained)


def downloaded(address: str, md5: str) -> Path:
    """The file at `address`, kept in PyTorch's cache."""
    path = Path(torch.hub.get_dir(), "checkpoints", address.rpartition("/")[2])
    by_hand = "download it yourself and add @file=PATH to the model's name"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(address, str(path))
        with path.open("rb") as file:
            intact = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == md5
    except OSError as error:
        raise UserError(f"could not fetch {address} ({error}); {by_hand}") from error
    if not intact:
        path.unlink()
        raise UserError(f"{address} did not have the checksum that its authors publish; try again, or {by_hand}")
    return path


def renamed(tensors: Mapping[str, Tensor], rules: Rules) -> Tensors:
    found = {}
    for name, tensor in tensors.items():
        for pattern, replacement in rules:
            if replacement is not None:
                name = re.sub(pattern, replacement, name)
            elif re.search(pattern, name):
                break
        else:
            found[name] = tensor
    return found


def keep_one_logit(tensors: Tensors, layer: str) -> None:
    """A softmax over two classes is the sigmoid of their difference."""
    for name in (f"{layer}.weight", f"{layer}.bias"):
        tensors[name] = tensors[name].diff(dim=0)


def split_by_level(tensors: Tensors, layer: str, widths: Sequence[int]) -> None:
    """A 1x1 convolution over concatenated levels becomes a `LevelSum`."""
    for level, part in enumerate(tensors.pop(f"{layer}.weight").split(list(widths), 1)):
        tensors[f"{layer}.{level}.weight"] = part
    tensors[f"{layer}.0.bias"] = tensors.pop(f"{layer}.bias")
