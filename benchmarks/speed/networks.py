"""Inference and training steps, against the same networks run plainly."""

import copy
import functools
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ... import zoo
from ...datamodules import ForgeryDataModule, read_page
from ...datamodules.common.hardware import best_autocast, best_device
from ...datamodules.training.sampling import collate
from ...zoo.catalogue import BUILT_IN
from ...zoo.detector import Batch, Detector
from ...zoo.diffnet import DiffNet
from ...zoo.diffnet.checkpoints import PUBLISHED_SIZE
from ...zoo.inference.compiling import can_compile
from ...zoo.layers import Normalise
from ...zoo.registry import entries, shipped_names
from .timing import Timing, page_file, race, rendered_split

AUTHORS_FACTOR = 2.3
"""The authors' DiffNet takes this many times a plain `convnextv2_base` forward pass on a CPU."""

# The real architectures with random weights, which time alike and need no download.
_OFFLINE: dict[str, dict[str, Any]] = {
    "edger": {"clip_repository": None},
    "docdet": {"pretrained": False},
    "segmenter": {"pretrained": False},
    "vit-lora": {"backbone": {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 14, "image_size": 518}},
}
_BATCH_SIZES = {"diffnet": 16, "edger": 8, "hdff": 32, "docdet": 16, "segmenter": 8, "vit-lora": 8}


def untrained(name: str, **options: Any) -> Detector:
    return zoo.load(f"{name}.untrained", **_OFFLINE.get(name, {}) | options)


def _plain(detector: Detector) -> Detector:
    """The network as first written: float32, channels first, nothing folded, one window at a time."""
    plain = copy.deepcopy(detector).ready(detector.device, "float32")
    plain.network.to(memory_format=torch.contiguous_format)
    for module in plain.network.modules():
        if isinstance(module, Normalise):
            module.register_forward_hook(lambda _, __, maps: maps.contiguous())
    plain.__class__ = type("Plain", (type(detector),), {"frozen": property(lambda self: self.network)})
    plain.inference.batch_size = 1
    return plain


def published_diffnet(folder: Path) -> Iterator[Timing]:
    import timm

    page, trunk = read_page(page_file(folder, 512, 512)), timm.create_model("convnextv2_base").eval()
    stand_in = torch.inference_mode()(functools.partial(trunk, torch.randn(1, 3, 512, 512)))
    for precision in ("auto", "float32"):
        detector = untrained("diffnet", device="cpu", precision=precision, **PUBLISHED_SIZE)
        ours, theirs = race(functools.partial(detector.detect, page), stand_in)
        work = f"Published DiffNet, 512x512, CPU, {detector.inference.dtype}"
        yield Timing(work, ours, f"{AUTHORS_FACTOR} x timm's convnextv2_base", AUTHORS_FACTOR * theirs)


def inference(folder: Path) -> Iterator[Timing]:
    page = page_file(folder, 672, 672)
    for name in _BATCH_SIZES:
        detector = untrained(name)
        ours, plain = race(*(functools.partial(one.detect, page) for one in (detector, _plain(detector))))
        yield Timing(f"Untrained {name}, {page.stem}, file to answer", ours, "plain float32 window loop", plain)


def shipped(folder: Path) -> Iterator[Timing]:
    small, large = page_file(folder, 512, 512), page_file(folder, 3000, 4000)
    for name in (*shipped_names(), *(name for name in BUILT_IN if not entries()[name].learns)):
        detector = zoo.load(name)
        for path in (small, large):  # the small one has warmed it up
            (seconds,) = race(functools.partial(detector.detect, path), warm_up=path == small)
            yield Timing(f"{name}, {path.stem}, file to answer", seconds)


def _step(detector: Detector, batch: Batch, tuned: bool) -> Callable[[], None]:
    detector.train().progress.fill_(0.5)
    trained = [parameter for parameter in detector.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, 1e-5, fused=tuned)

    def step() -> None:
        with best_autocast(detector.device) if tuned else torch.autocast(detector.device.type, enabled=False):
            loss = detector.training_step(batch, 0)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(trained, 1.0, foreach=tuned)
        optimiser.step()

    return step


def _batches(folder: Path, detector: Detector, size: int, **options: Any) -> Iterator[Batch]:
    data, views = ForgeryDataModule(str(rendered_split(folder)), **options), detector.views(augment=True)
    data.setup("fit")
    pages = data.training_pages(views)
    for draws in itertools.batched(itertools.count(), size // views.count):
        yield {key: value.to(detector.device) for key, value in collate([pages[draw] for draw in draws]).items()}


def _training(folder: Path, detector: Detector, size: int, compiled: bool = False) -> list[float]:
    batch = next(_batches(folder, detector, size))
    plain = _plain(detector)
    detector.setup("fit")
    if compiled:
        detector.inference.use_compiler(detector.network)
    return race(_step(detector, batch, tuned=True), _step(plain, batch, tuned=False))


def training(folder: Path) -> Iterator[Timing]:
    for name, size in _BATCH_SIZES.items():
        ours, plain = _training(folder, untrained(name), size)
        yield Timing(f"{name}, training step of {size}", ours, "plain eager float32 step", plain)


def forging(folder: Path) -> Iterator[Timing]:
    """Without loader workers, a step waits for all of its batch's forging."""
    detector = zoo.load("diffnet")
    batches = _batches(folder, detector, 16, forge="documents", forge_share=1)
    detector.setup("fit")
    made, step = race(batches.__next__, _step(detector, next(batches), tuned=True))
    note = f"{made / (made + step):.0%} of training; {16 / made:.0f} crops/s for each worker"
    yield Timing("Forging 16 crops for the shipped DiffNet", made, "its training step", step, note)


def cuda(folder: Path) -> Iterator[Timing]:
    """The published DiffNet at 768x768, eager and compiled. A rehearsal on a CPU takes a tiny one."""
    on_gpu = best_device().type == "cuda"
    if not on_gpu and not os.environ.get("REHEARSE"):
        return
    torch.backends.cudnn.benchmark = True
    options, side, count = (PUBLISHED_SIZE, 768, 64) if on_gpu else (DiffNet.test_options, 128, 2)
    pages, name = [read_page(page_file(folder, side, side))] * count, f"{'Published' if on_gpu else 'Tiny'} DiffNet"
    detector = untrained("diffnet", **options | {"window": side, "crop": side})
    plain = _plain(detector)
    for compiled in (False, True) if can_compile(best_device()) else (False,):
        mode = "compiled" if compiled else "eager"
        if compiled:
            detector.inference.use_compiler(detector.network)
        ours, theirs = race(*(functools.partial(one.detect_many, pages) for one in (detector, plain)))
        work = f"{name}, {count} of {side}x{side}, {mode}"
        yield Timing(work, ours, "plain eager float32", theirs, f"{count / ours:.0f} images/s")
        learner = untrained("diffnet", **options | {"window": side, "crop": side})
        ours, theirs = _training(folder, learner, 4, compiled)
        yield Timing(f"{name}, step of 4 at {side}x{side}, {mode}", ours, "plain eager float32", theirs)
