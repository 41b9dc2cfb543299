"""`predict`: a verdict and a map for every page of some files."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..benchmarks.synthim import synthim_submission
from ..datamodules.errors import FileError
from ..datamodules.files import PathLike, find_files, replacing, write_file
from ..datamodules.layouts.tree import bare_stem, pair, stem
from ..datamodules.page import Page
from ..datamodules.progress import log, track
from ..datamodules.reading import Document
from ..zoo import load
from ..zoo.context import GAMMA, ContextFinder, enhance, read_context
from ..zoo.detector import Detector
from ..zoo.prediction import Prediction

_HEATMAPS = "heatmaps"


def _files(paths: Sequence[PathLike], out: Path) -> list[Path]:
    """A named file is always tried. A folder gives its images, less the maps of an earlier run."""
    files, ours = [], (out / _HEATMAPS).resolve()
    for path in map(Path, paths):
        found = [file for file in find_files(path) if ours not in file.resolve().parents] if path.is_dir() else [path]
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


def _line(file: Path, page: int | None, prediction: Prediction, name: str, out: Path) -> dict[str, Any]:
    heatmap = None
    if prediction.heatmap is not None:
        heatmap = f"{_HEATMAPS}/{name}.png"
        write_file(out / heatmap, cv2.imencode(".png", cv2.convertScaleAbs(prediction.heatmap, alpha=255))[1].tobytes())
    return {
        "image": str(file),
        "page": page,
        "score": prediction.score,
        "threshold": prediction.threshold,
        "forged": prediction.forged,
        "heatmap": heatmap,
        "regions": [asdict(region) for region in prediction.regions],
    } | ({"details": prediction.details} if prediction.details else {})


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
    """Write `predictions.jsonl` and the maps. Returns how many lines are `forged`, `authentic` or an `error`."""
    out = Path(out)
    files = _files([paths] if isinstance(paths, str | os.PathLike) else paths, out)
    detector = model if isinstance(model, Detector) else load(model, device=device, precision=precision)
    detector.batch_size = batch_size or detector.batch_size
    context_of = _context_source(context, judge, files, detector) if context else None
    counts: Counter[str] = Counter()
    with (
        replacing(out / "predictions.jsonl") as scratch,
        scratch.open("w", encoding="utf-8") as lines,
        synthim_submission(out / "synthim", synthim) if synthim else nullcontext() as submit,
    ):
        for index, file in enumerate(track(files, "Judging"), 1):
            for number, page in _pages(file):
                if isinstance(page, FileError):
                    log.warning("%s", page)
                    line = {"image": str(file), "error": page.reason} | ({"page": number} if number else {})
                    counts["error"] += 1
                else:
                    prediction = detector.detect(page)
                    prediction = enhance(prediction, context_of(file, page), gamma) if context_of else prediction
                    if submit:
                        submit(file, prediction)
                    label = re.sub(r"[^\w-]+", "_", file.stem)[:50]
                    line = _line(file, number, prediction, f"{index:05d}-{label}-{number}", out)
                    counts["forged" if prediction.forged else "authentic"] += 1
                print(json.dumps(line), file=lines)
    return counts
