"""From the name of a model to a detector that is ready to run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...datamodules.common.errors import FileError, HubError, UserError, unknown
from ...datamodules.common.files import PathLike
from ...datamodules.common.progress import log
from ..registry import SHIPPED, create, detector_class, entries, shipped_names
from .state import load_own_state

if TYPE_CHECKING:
    from ..detector import Detector


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text


def split_options(model: PathLike) -> tuple[str, dict[str, Any]]:
    """`runs/edger@branch=heatmap,window=256` is a model with two options."""
    name, mark, written = str(model).rpartition("@")
    if not mark or "=" not in written or Path(model).exists():
        return str(model), {}
    pairs = (option.partition("=") for option in written.split(","))
    return name, {key: _value(value) for key, _, value in pairs}


def _from_folder(folder: PathLike, options: dict[str, Any]) -> "Detector":
    from .folder import read_weights

    name, config, tensors, card = read_weights(folder)
    detector = create(name, **config | options)
    for newer in detector.hparams.keys() - config.keys() - options.keys():  # or they would change the digest
        del detector.hparams[newer]
    load_own_state(detector, tensors, folder)
    detector.card = card
    return detector


def _from_hub(repository: str, options: dict[str, Any]) -> "Detector":
    from huggingface_hub import hf_hub_download

    from ...datamodules.common.hub import fetching
    from .folder import CARD_FILE, WEIGHTS_FILE

    with fetching(repository):
        folder = Path(hf_hub_download(repository, CARD_FILE)).parent
        hf_hub_download(repository, WEIGHTS_FILE, revision=folder.name)  # the card's own commit
    return _from_folder(folder, options)


def _from_name(model: str, options: dict[str, Any]) -> "Detector":
    name, _, tag = model.partition(".")
    if name not in entries():
        if Path(model).exists():
            raise FileError(model, "not a weights folder; give the folder that holds card.json")
        raise UserError(f"no weights folder or detector is called '{model}'; the detectors are {', '.join(entries())}")
    if tag and tag != "untrained":
        if tag not in entries()[name].tags:
            raise unknown(f"weights of {name}", tag, [*entries()[name].tags, "untrained"])
        return detector_class(name).published(tag, **options)
    if not tag and name in shipped_names():
        return _from_folder(SHIPPED / name, options)
    if not tag and entries()[name].learns:
        tags = "".join(f"{name}.{tag}, " for tag in entries()[name].tags)
        mend = detector_class(name).how_to_get() or f"use {tags}a folder from `forgeryzoo fit`, or {name}.untrained"
        raise UserError(f"{name} comes without trained weights; {mend}")
    return create(name, **options)


def load(model: PathLike, *, device: str | None = None, precision: str = "auto", **options: Any) -> "Detector":
    """Load `NAME`, `NAME.TAG`, a weights folder or `hf:OWNER/REPO`, on CUDA if there is one.

    `options` override the stored configuration; they can also follow the model after an `@`.
    """
    import torch

    name, written = split_options(model)
    options = written | options
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # so that NAME.untrained always means the same weights
        if name.startswith("hf:"):
            detector = _from_hub(name.removeprefix("hf:"), options)
        else:
            detector = (_from_folder if Path(name, "card.json").exists() else _from_name)(name, options)
    return detector.ready(device, precision)


def load_shipped(device: str | None = None) -> dict[str, "Detector"]:
    """Every detector that comes trained. One whose backbone cannot be fetched is reported and left out."""
    detectors = {}
    for name in shipped_names():
        try:
            detectors[name] = load(name, device=device)
        except HubError as error:
            log.warning("left out %s: %s", name, error)
    return detectors
