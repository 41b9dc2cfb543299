"""A weights folder: `weights.safetensors` and `card.json`."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike, check_format, describe, read_json
from ..registry import provider_of, require

FORMAT, VERSION = "forgeryzoo-weights", 1
CARD_FILE, WEIGHTS_FILE = "card.json", "weights.safetensors"


@dataclass
class Card:
    """What is known of a detector's weights, beside its configuration."""

    threshold: float = 0.5
    """A page is forged if its score is higher."""
    calibration: dict[str, Any] | None = None
    licence: str = "unspecified"
    recipe: dict[str, Any] | None = None
    training: dict[str, Any] | None = None
    about: dict[str, Any] = field(default_factory=dict)
    """For people: the texts `purpose`, `data` and `limits`, and measured `scores`."""
    sources: list[str] = field(default_factory=list)
    """Content hashes of the training and validation images and their sources."""
    finetuning: dict[str, Any] = field(default_factory=dict)
    """What suits a short run from these weights: `batch_size`, `rate_share`, and a localiser's `crop`."""


def tensors_digest(tensors: dict[str, Tensor]) -> str:
    hasher = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        hasher.update(f"{name} {list(tensor.shape)} {tensor.dtype}".encode())
        hasher.update(tensor.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()[:32]


def weights_files(
    name: str, config: dict[str, Any], tensors: dict[str, Tensor], card: Card, half: bool
) -> dict[str, bytes]:
    """By name. The card comes last, since it marks a folder as finished."""
    halved = {key: t.half() for key, t in tensors.items() if half and t.ndim > 1 and t.is_floating_point()}
    tensors = {key: tensor.detach().cpu().contiguous() for key, tensor in (tensors | halved).items()}
    head = {"format": FORMAT, "version": VERSION, "detector": name, "provider": provider_of(name), "config": config}
    text = json.dumps({**head, "digest": tensors_digest(tensors), **asdict(card)}, indent=1) + "\n"
    return {WEIGHTS_FILE: safetensors.torch.save(tensors), CARD_FILE: text.encode()}


def read_tensors(path: PathLike) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load_file(path)
    except OSError as error:
        raise FileError(path, describe(error)) from error
    except SafetensorError as error:
        raise FileError(path, "not a whole safetensors file; copy or download it again") from error


def read_weights(folder: PathLike) -> tuple[str, dict[str, Any], dict[str, Tensor], Card]:
    """The detector's name, its configuration, its tensors and the rest of its card."""
    stored = read_json(Path(folder, CARD_FILE))
    check_format(Path(folder, CARD_FILE), stored, FORMAT, VERSION)
    tensors = read_tensors(Path(folder, WEIGHTS_FILE))
    try:
        if tensors_digest(tensors) != stored["digest"]:
            raise FileError(Path(folder, WEIGHTS_FILE), "is not the file that its card describes; copy both again")
        if math.isnan(stored["threshold"]):
            raise FileError(folder, "comes from training that diverged; train again at a lower learning rate")
        require(stored["detector"], stored.get("provider"), folder)
        card = Card(**{key: stored[key] for key in asdict(Card()) if key != "finetuning" or key in stored})
        return stored["detector"], stored["config"], tensors, card
    except KeyError as error:
        raise FileError(Path(folder, CARD_FILE), f"lacks the field {error}") from error
