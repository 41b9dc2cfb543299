"""`predict`: a verdict and a map for every page of some files."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ..datamodules.common.errors import FileError
from ..datamodules.common.files import PathLike, find_files
from ..datamodules.common.markup import terminal_line
from ..datamodules.common.outputs import OutputFolder, written_by
from ..datamodules.common.progress import log, track
from ..datamodules.images.overlay import overlay
from ..datamodules.images.page import Page
from ..datamodules.images.reading import Document, sort_files
from ..zoo.context import GAMMA, ContextFinder, enhance, read_context
from ..zoo.detector import Detector
from ..zoo.prediction import Prediction
from ..zoo.weights.naming import Models
from .judging import as_json, judge_page, load_models
from .prediction_tables import LINES, TABLE, Tables
from .synthim import synthim_submission
from .web.evidence import PageEvidence
from .web.report import REPORT, Report

_COMMAND = "predict"
_LONGEST_JPEG = 65500


def _inputs(paths: Sequence[Path]) -> tuple[list[Path], dict[str, str]]:
    """The files to judge, and those passed over with the reason. What a run wrote into a folder is in neither."""
    files: dict[str, Path] = {}
    passed_over: dict[Path, str] = {}
    for path in paths:
        readable, others = sort_files(path)
        ours = written_by(_COMMAND, [file.absolute() for file in (*readable, *others)]) if path.is_dir() else set()
        passed_over |= {file: reason for file, reason in others.items() if file.absolute() not in ours}
        if not (readable := [file for file in readable if file.absolute() not in ours]):
            raise FileError(path, "holds no images or PDFs")
        for file in readable:
            files.setdefault(os.path.abspath(file), file)
    return list(files.values()), {
        str(f): reason for f, reason in passed_over.items() if os.path.abspath(f) not in files
    }


def _pages(file: Path) -> Iterator[tuple[int, int, Page | FileError]]:
    """Each page's number, the number of pages, and the page. A file that does not open has the number 0."""
    try:
        document = Document(file)
    except FileError as error:
        yield 0, 0, error
        return
    for number in range(1, len(document) + 1):
        try:
            yield number, len(document), document.page(number)
        except FileError as error:
            yield number, len(document), error


def _context_source(
    context: PathLike, judge: str, files: list[Path], detector: Detector
) -> Callable[[Path, Page], np.ndarray]:
    from ..datamodules.layouts.tree import bare_stem, pair, stem

    if context == "predicted":
        finder = ContextFinder(judge, device=detector.device)
        return lambda file, page: finder(page)
    if not (masks := pair(files, find_files(context), stem, bare_stem)):
        raise FileError(context, "holds no mask named after an image; --context takes a folder, or `predicted`")
    return lambda file, page: read_context(masks.get(file), page)


def _fit_for_a_file(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text).encode()[:60].decode(errors="ignore")


def _write_maps(output: OutputFolder, name: str, page: Page, found: Mapping[str, Prediction]) -> dict[str, Any]:
    """Gives the page's fields: the first model's, and those of each under `models` if there are several."""
    answers: dict[str, dict[str, Any]] = {}
    for place, (model, one) in enumerate(found.items(), 1):
        answer = answers.setdefault(model, as_json(one) | {"heatmap": None, "overlay": None})
        if png := one.heatmap_png():
            stem = name if place == 1 else f"{name}-{place}-{_fit_for_a_file(model)}"
            answer.update(heatmap=f"heatmaps/{stem}.png", overlay=f"overlays/{stem}.jpg")
            output.write(answer["heatmap"], png)
            output.write(answer["overlay"], overlay(page.pixels, one.heatmap, longest=_LONGEST_JPEG))
    first = next(iter(answers))
    return {"model": first} | answers[first] | ({"models": answers} if len(answers) > 1 else {})


def predict(
    model: PathLike | Detector | Models,
    paths: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    context: PathLike | None = None,
    gamma: float = GAMMA,
    judge: str = "clip",
    synthim: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    batch_size: int | None = None,
) -> Counter[str]:
    """Write `report.html`, `predictions.jsonl`, `predictions.csv`, maps and overlays.

    Of several models, the first gives the verdict. Returns how many lines are `forged`, `no evidence`,
    `cannot judge` or an `error`, and how many files were `passed over`.
    """
    files, passed_over = _inputs([Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths)))
    # An earlier run's picture is an input only if it was named. Other files are safe, as they are not ours.
    our_inputs = written_by(_COMMAND, [file.resolve() for file in files])
    output = OutputFolder(out, _COMMAND, our_inputs)
    output.check(REPORT, LINES, TABLE)
    models = [model] if isinstance(model, str | os.PathLike | Detector) else model
    detectors = load_models(models, device, precision, batch_size)
    first = next(iter(detectors))
    context_of = _context_source(context, judge, files, detectors[first]) if context else None
    for name, reason in passed_over.items():
        log.warning("%s", terminal_line(f"passed over {name}: {reason}"))
    report, tables, unread = Report(detectors, output), Tables(list(detectors)), {}
    with synthim_submission(output.folder / "synthim", synthim) if synthim else nullcontext() as submit:
        for index, file in enumerate(track(files, "Judging"), 1):
            for number, of, page in _pages(file):
                if isinstance(page, FileError):
                    log.warning("%s", terminal_line(page))
                    tables.add({"image": str(file), "error": page.reason} | ({"page": number} if number else {}))
                    unread[str(file) + (f", page {number}" if of > 1 else "")] = page.reason
                    continue
                found, name = judge_page(detectors, page), f"{index:05d}-{_fit_for_a_file(file.stem)}-{number}"
                if context_of:
                    misfits = context_of(file, page)
                    found = {key: enhance(one, misfits, gamma) for key, one in found.items()}
                if submit:
                    submit(file, found[first])
                tables.add({"image": str(file), "page": number} | _write_maps(output, name, page, found))
                report.add(name, PageEvidence.describe(str(file), number, of, page, found), page, found)
    tables.write(output)
    report.write(unread, passed_over)
    output.finish(stale=lambda name: (output.folder / name).resolve() not in our_inputs)
    return tables.counts + Counter({"passed over": len(passed_over)})
