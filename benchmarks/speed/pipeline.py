"""Scoring, loading, and the harness around the networks."""

import functools
import itertools
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from ...datamodules import ForgeryDataModule, Manifest, forge_data, open_data
from ...datamodules.common.files import write_file
from ...datamodules.images.dct import quantized_dct
from ...datamodules.images.jpeg import encode
from ...datamodules.training.sampling import collate
from ...datamodules.training.views import CropViews
from ...zoo.detector import Detector
from ...zoo.diffnet.checkpoints import PUBLISHED_SIZE
from ...zoo.prediction import Prediction
from ..harness.benchmarking import benchmark
from ..metrics.records import measure
from ..protocols.named import PROTOCOLS
from .networks import untrained
from .peer import imdlbenco
from .timing import Timing, clock, page_file, race

_NO_PEER = "IMDLBenCo is not installed"


@contextmanager
def _one_thread() -> Iterator[None]:
    ours, opencv = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    yield
    torch.set_num_threads(ours)
    cv2.setNumThreads(opencv)


def scoring(folder: Path) -> Iterator[Timing]:
    modules = {name: imdlbenco(f"evaluation.{name}") for name in ("F1", "IOU", "AUC")}
    evaluators = [getattr(module, f"Pixel{name}")() for name, module in modules.items() if module]
    for side, share in itertools.product((512, 2048), (0.02, 0.1)):
        rng, mask, edge = np.random.default_rng(0), np.zeros((side, side), bool), round(side * share**0.5)
        mask[:edge, :edge] = True
        heatmap = torch.from_numpy(rng.normal(5 * mask - 4, 2).astype(np.float32)).sigmoid()[None, None]
        truth = torch.from_numpy(mask).float()[None, None]

        def theirs(heatmap: torch.Tensor = heatmap, truth: torch.Tensor = truth) -> None:
            for evaluator in evaluators:
                evaluator.batch_update(heatmap, truth)

        ours = functools.partial(measure, [Prediction(1, heatmap[0, 0].numpy())], [mask], True, PROTOCOLS["native"])
        with _one_thread():
            times = race(ours, theirs)
        baseline: Any = ("IMDLBenCo, without AP", times[1]) if evaluators else (_NO_PEER,)
        yield Timing(f"Pixel F1, IoU, AUC and AP, {side}x{side}, {share:.0%} forged", times[0], *baseline)


def _forged_pages(folder: Path, height: int, width: int, count: int) -> Manifest:
    name = f"{height}x{width}"
    if not (folder / name).exists():
        page_file(folder / f"source-{name}", height, width)
        forge_data(folder / f"source-{name}", "documents", folder / name, variants=count)
    return open_data(folder / name)


def loading(folder: Path) -> Iterator[Timing]:
    """One core, each page decoded anew: 512x512 samples with their DCT."""
    datasets, post = imdlbenco("datasets"), imdlbenco("model_zoo.cat_net.cat_net_post_function")
    for (height, width), crops in itertools.product(((512, 512), (1754, 1240)), (1, 4)):
        if crops > 1 and height == 512:
            continue
        root = folder / f"loading-{height}"
        for number, sample in enumerate(s for s in _forged_pages(folder, height, width, 12).samples if s.forged):
            for split in ("train", "val"):
                image = cv2.cvtColor(cv2.imread(sample.image), cv2.COLOR_BGR2RGB)
                write_file(root / split / "Tp" / f"{number}.jpg", encode(image, 90))
                write_file(root / split / "Gt" / f"{number}.png", encode(cv2.imread(sample.mask, 0), None))
        data = ForgeryDataModule(str(root), cache_mb=0)
        data.setup("fit")
        pages = data.training_pages(CropViews(size=512, count=crops, augment=True, recompress=0))

        def ours(pages: Any = pages, crops: int = crops) -> None:
            for draw in range(12 // crops):
                batch = collate([pages[draw]])
                quantized_dct(batch["pixels"], batch["table"])

        work, options = f"12 samples with DCT from {width}x{height}, {crops} to a page", {"output_size": (512, 512)}
        with _one_thread():
            if not datasets or not post:
                yield Timing(work, race(ours)[0], _NO_PEER)
                continue
            theirs = datasets.ManiDataset(
                str(root / "train"), is_resizing=True, post_funcs=post.cat_net_post_func, **options
            )
            times = race(ours, lambda theirs=theirs: [theirs[number] for number in range(12)])  # type: ignore[misc]
        yield Timing(work, times[0], "IMDLBenCo's loader and DCT step", times[1])


def _in_forward_passes(detector: Detector) -> list[float]:
    """Returns a list whose sum is the time spent inside the network, or any tuned copy of it."""
    spans: list[float] = []
    detector.network.register_forward_pre_hook(lambda *_: spans.append(-time.perf_counter()))
    detector.network.register_forward_hook(lambda *_: spans.append(time.perf_counter()))
    return spans


def harness(folder: Path) -> Iterator[Timing]:
    """On the CPU, where a forward pass has ended when it returns."""
    if torch.cuda.is_available():
        return
    for name, options, side, count in (("compact", {}, 1024, 75), ("published", PUBLISHED_SIZE, 512, 10)):
        data, detector = _forged_pages(folder / name, side, side, count), untrained("diffnet", **options)
        spans = _in_forward_passes(detector)
        whole = clock(functools.partial(benchmark, data, [detector], out=tempfile.mkdtemp(dir=folder)))
        work = f"benchmark(), {name} DiffNet, {len(data)} of {side}x{side}"
        yield Timing(work, whole, "its forward passes alone", sum(spans), f"{whole / sum(spans) - 1:.0%} more")
