"""`predict`: a verdict and a map for every page of some files."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ..datamodules.common.errors import FileError
from ..datamodules.common.files import PathLike, find_files, replacing, write_file
from ..datamodules.common.progress import log, track
from ..datamodules.images.overlay import overlay
from ..datamodules.images.page import Page
from ..datamodules.images.reading import Document
from ..datamodules.layouts.tree import bare_stem, pair, stem
from ..zoo import load
from ..zoo.context import GAMMA, ContextFinder, enhance, read_context
from ..zoo.detector import Detector
from ..zoo.prediction import Prediction
from ..zoo.weights.naming import name_models
from .synthim import synthim_submission
from .web.report import Report

_HEATMAPS, _OVERLAYS = "heatmaps", "overlays"
_LONGEST_JPEG = 65500


def _files(paths: Sequence[PathLike], out: Path) -> list[Path]:
    """A named file is always tried. A folder gives its images, less the pictures of an earlier run."""
    files, ours = [], {(out / folder).resolve() for folder in (_HEATMAPS, _OVERLAYS)}
    for path in map(Path, paths):
        found = [file for file in find_files(path) if file.resolve().parent not in ours] if path.is_dir() else [path]
        if not found:
            raise FileError(path, "holds no images or PDFs")
        files += found
    return list(dict.fromkeys(files))


def _pages(file: Path) -> Iterator[tuple[int | None, Page | FileError]]:
    try:
        document = Document(file)
    except FileError as error:
        yield None, error
        return
    for number in range(1, len(document) + 1):
        try:
            yield number, document.page(number)
        except FileError as error:
            yield number, error


def _context_source(
    context: PathLike, judge: str, files: list[Path], detector: Detector
) -> Callable[[Path, Page], np.ndarray]:
    if context == "predicted":
        finder = ContextFinder(judge, device=detector.device)
        return lambda file, page: finder(page)
    if not (masks := pair(files, find_files(context), stem, bare_stem)):
        raise FileError(context, "holds no mask named after an image; --context takes a folder, or `predicted`")
    return lambda file, page: read_context(masks.get(file), page)


def _line(file: Path, number: int | None, page: Page, prediction: Prediction, name: str, out: Path) -> dict[str, Any]:
    pictures: dict[str, str | None] = {"heatmap": None, "overlay": None}
    if png := prediction.heatmap_png():
        pictures = {"heatmap": (heatmap := f"{_HEATMAPS}/{name}.png"), "overlay": (laid := f"{_OVERLAYS}/{name}.jpg")}
        write_file(out / heatmap, png)
        write_file(out / laid, overlay(page.pixels, prediction.heatmap, longest=_LONGEST_JPEG))
    return {"image": str(file), "page": number} | prediction.summary() | pictures


def predict(
    model: PathLike | Detector,
    paths: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    context: PathLike | None = None,
    gamma: float = GAMMA,
    judge: str = "clip",
    synthim: str | None = None,
    device: str | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
) -> Counter[str]:
    """Write `predictions.jsonl`, maps, overlays and `report.html`.

    Returns how many lines are `forged`, `authentic` or an `error`.
    """
    out = Path(out)
    files = _files([paths] if isinstance(paths, str | os.PathLike) else paths, out)
    detector = model if isinstance(model, Detector) else load(model, device=device, precision=precision)
    detector.inference.batch_size = batch_size or detector.inference.batch_size
    context_of = _context_source(context, judge, files, detector) if context else None
    report = Report(name_models([model])[0][0], detector)
    with (
        replacing(out / "predictions.jsonl") as scratch,
        scratch.open("w", encoding="utf-8") as lines,
        synthim_submission(out / "synthim", synthim) if synthim else nullcontext() as submit,
    ):
        for index, file in enumerate(track(files, "Judging"), 1):
            for number, page in _pages(file):
                title = str(file) + (f", page {number}" if number and number > 1 else "")
                if isinstance(page, FileError):
                    log.warning("%s", page)
                    line = {"image": str(file), "error": page.reason} | ({"page": number} if number else {})
                    report.add_error(title, page.reason)
                else:
                    prediction = detector.detect(page)
                    prediction = enhance(prediction, context_of(file, page), gamma) if context_of else prediction
                    if submit:
                        submit(file, prediction)
                    label = re.sub(r"[^\w-]+", "_", file.stem)[:50]
                    line = _line(file, number, page, prediction, f"{index:05d}-{label}-{number}", out)
                    report.add(title, page, prediction)
                print(json.dumps(line), file=lines)
    write_file(out / "report.html", report.html())
    return report.counts
