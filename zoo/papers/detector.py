"""The base of the detectors that load another project's checkpoints and see pages as it does."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, get_args

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from ...datamodules.common.errors import FileError, UserError, unknown
from ...datamodules.common.progress import log
from ...datamodules.images.coefficients import require_jpegio
from ...datamodules.images.page import Box, Page, cut
from ...datamodules.training.views import Views
from ..inference.batching import Arrays
from ..localiser import Localiser
from ..registry import name_of
from ..weights.state import load_own_state
from .checkpoints import Checkpoint, Tensors, downloaded, read_checkpoint
from .sight import Coefficients, Framing, Sight, SightViews


@dataclass(frozen=True)
class Release:
    source: str
    """Completes "get ...", or is the file's address if there is a checksum."""
    terms: str
    md5: str | None = None


def trained_in(project: str, terms: str) -> Release:
    source = f"a checkpoint-N.pth that {project} trained (its README leads to those that it publishes)"
    return Release(source, f"those of its training data, and {terms}")


def imdlbenco_framing(checkpoint: Checkpoint, usual: Framing, side: int) -> dict[str, Any]:
    """As the run that wrote the checkpoint or, if that does not tell, as IMDLBenCo's script for the model."""
    run = checkpoint.options
    framing = "pad" if run.get("if_padding") else "resize" if run.get("if_resizing") else usual
    return {"framing": framing, "window": run.get("image_size", side), "crop": run.get("image_size", side)}


def check_coefficients(dct: Coefficients) -> Coefficients:
    if dct not in get_args(Coefficients):
        raise unknown("dct", dct, get_args(Coefficients))
    try:
        if dct == "stored":
            require_jpegio()
    except UserError as error:
        raise UserError(f"{error}, or add the option dct=recomputed") from error
    return dct


class _Unfilled(TorchFunctionMode):
    """Skips drawing a hundred million numbers that a checkpoint is about to replace."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("kaiming_uniform_", "uniform_", "normal_"):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


class PaperDetector(Localiser):
    packs = packs_float32 = True
    """Packing the wide kernels of some in float32 takes hundreds of megabytes more than their originals need."""
    subject = "photos"
    any_size = False
    releases: ClassVar[dict[str, Release]]

    def __init__(
        self,
        framing: Framing = "native",
        pretrained: bool = True,
        crop: int = 512,
        learning_rate: float = 1e-4,
        **options: Any,
    ) -> None:
        """
        Args:
            framing: `native` cuts crops and windows from the page as it is. `resize` stretches the page to one
                window. `pad` puts it in a window's corner on black, shrunk if it is larger.
            pretrained: Whether training starts from the ImageNet backbones that the paper names.
        """
        super().__init__(crop=crop, learning_rate=learning_rate, **options)
        if framing not in get_args(Framing):
            raise unknown("framing", framing, get_args(Framing))
        self.framing, self.pretrained = framing, pretrained

    # What a subclass states

    @classmethod
    def translate(cls, tag: str, checkpoint: Checkpoint) -> tuple[Tensors, dict[str, Any]]:
        """The tensors under our network's names, and the options that go with them."""
        raise NotImplementedError

    def start_from_imagenet(self) -> None:
        raise NotImplementedError

    @property
    def sight(self) -> Sight:
        return Sight(**self.geometry)

    # What they share

    @property
    def frozen(self) -> Any:
        packs = self.packs and (self.packs_float32 or self.inference.dtype != torch.float32)
        return self.inference.tuned(self.network, self.device, packs)

    @property
    def geometry(self) -> dict[str, Any]:
        sides = {"window": self.window, "multiple": self.side_multiple, "smallest": self.smallest_side}
        return {"framing": self.framing, "any_size": self.any_size, **sides}

    @classmethod
    def how_to_get(cls, tag: str = "authors") -> str:
        model, release = f"{name_of(cls)}.{tag}", cls.releases[tag]
        if release.md5:
            return f"name {model}, which downloads {release.source}. Terms: {release.terms}"
        return f"get {release.source}, then name {model}@file=PATH. Terms: {release.terms}"

    @classmethod
    def published(cls, tag: str, file: str | None = None, **options: Any) -> Self:
        model, release = f"{name_of(cls)}.{tag}", cls.releases[tag]
        if file is None and release.md5 is None:
            raise UserError(f"{model} needs a file: {cls.how_to_get(tag)}")
        path = downloaded(release.source, release.md5 or "") if file is None else os.path.expanduser(str(file))
        checkpoint = read_checkpoint(path)
        try:
            tensors, settings = cls.translate(tag, checkpoint)
            with _Unfilled():
                detector = cls(**settings | options)
            state = {f"network.{name}": tensor for name, tensor in tensors.items()}
            load_own_state(detector, state | {"map_offset": detector.map_offset}, path)
        except (KeyError, RuntimeError, FileError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else getattr(error, "reason", error)
            others = " or ".join(f"{name_of(cls)}.{other}" for other in cls.releases if other != tag)
            raise FileError(path, f"not a checkpoint for {model}: {cause}; is it one for {others}?") from error
        log.warning("the terms of %s are: %s", model, release.terms)
        detector.card.licence = release.terms
        return detector

    def initialise(self) -> None:
        try:
            if self.pretrained:
                self.start_from_imagenet()
        except (KeyError, RuntimeError) as error:
            raise UserError("ImageNet weights fit only the published sizes; set pretrained=false") from error

    def views(self, augment: bool) -> Views:
        size, count = (self.crop, 2) if self.framing == "native" else (self.window, 1)
        return SightViews(sight=self.sight, size=size, count=count, augment=augment)

    def window_inputs(self, page: Page) -> Iterator[tuple[Box, Arrays]]:
        sight = self.sight
        seen = sight.seen(page)
        return ((box, tuple(sight.inputs(seen, box).values())) for box in sight.boxes(seen))

    def surveyed(self, pages: Sequence[Page]) -> list[tuple[list[np.ndarray], float | None]]:
        """Each page's maps and highest score. Where windows overlap, the later one stands."""
        network, sight = self.frozen, self.sight
        canvases: list[dict[int, np.ndarray]] = [{} for _ in pages]
        scores: list[list[float]] = [[] for _ in pages]
        windows = (((n, box), inputs) for n, page in enumerate(pages) for box, inputs in self.window_inputs(page))
        for (n, (left, top, *_)), outputs in self.run(lambda *batch: self.window_outputs(network, *batch), windows):
            scores[n] += [float(output) for output in outputs if not output.ndim]
            shape = pages[n].shape if self.framing == "native" else (self.window, self.window)
            for kind, values in enumerate(output for output in outputs if output.ndim):
                if kind not in canvases[n]:
                    canvases[n][kind] = np.zeros(shape, np.float32)
                part = canvases[n][kind][max(top, 0) : top + values.shape[0], max(left, 0) : left + values.shape[1]]
                row, column = max(-top, 0), max(-left, 0)
                part[...] = cut(values, (column, row, column + part.shape[1], row + part.shape[0]))
        return [
            ([sight.restored(values, page) for values in maps.values()], max(found, default=None))
            for page, maps, found in zip(pages, canvases, scores, strict=True)
        ]

    def stitched(self, pages: Sequence[Page]) -> list[tuple[np.ndarray, float | None]]:
        return [(maps[0], score) for maps, score in self.surveyed(pages)]
