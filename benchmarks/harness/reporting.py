"""From a finished scoring to result files, with pictures of the best and worst cases beside them."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ...datamodules.common.errors import UserError
from ...datamodules.common.files import write_file
from ...datamodules.common.progress import log
from ...datamodules.curation.groups import seen_in_training
from ...datamodules.curation.shortcuts import shortcut_scores
from ...datamodules.images.overlay import overlay
from ...datamodules.manifests.manifest import Manifest
from ...datamodules.manifests.samples import Problem
from ..metrics.examples import example_path, pick_examples
from ..metrics.result_file import Result, build_result, result_path, write_result
from .costs import total_cost
from .models import Scored
from .scoring import CLEAN, Scoring


def _write_examples(scoring: Scoring, model: Scored, result: Result, path: Path, count: int) -> None:
    shutil.rmtree(example_path(path, "best", 0).parent, ignore_errors=True)
    samples = {sample.id: sample for sample in scoring.samples}
    for kind, records in pick_examples(result["records"], count).items():
        for number, record in enumerate(records):
            example, prediction = scoring.illustrate(model, samples[record["id"]])
            write_file(example_path(path, kind, number), overlay(example.page.pixels, prediction.heatmap, example.mask))


def write_results(
    scoring: Scoring, whole: Manifest, split: str, problems: Sequence[Problem], out: Path, examples: int
) -> dict[Path, Result]:
    """Every model is scored on the same samples: what one could not read is skipped for all."""
    skipped = {problem.id for problem in problems if problem.skipped}
    samples = [sample for sample in scoring.samples if sample.id not in skipped]
    if not samples:
        raise UserError(f"no image of {whole.name} could be read ({problems[0]})")
    shortcuts, results = shortcut_scores(samples), {}
    for model in scoring.models:
        journal = scoring.journals[model.name].read()
        entries = {v: [journal[scoring.key(sample, v)] for sample in samples] for v in scoring.variants_of(model)}
        clean, seen = entries.pop(CLEAN), seen_in_training(samples, whole.samples, model.sources)
        records = []
        for sample, entry in zip(samples, clean, strict=True):
            known = {"kind": sample.kind, "source": sample.source, "shortcut": shortcuts.get(sample.id)}
            record = {"id": sample.id, "group": sample.group, "content": scoring.contents[sample.id], **entry["record"]}
            records.append(
                record | {k: v for k, v in known.items() if v is not None} | ({"seen": 1} if sample.id in seen else {})
            )
        studies = [variant._asdict() | {"records": [e["record"] for e in found]} for variant, found in entries.items()]
        for study in studies:
            study.update({"judge": Path(scoring.judge).name} if study["name"] == "predicted" else {})
        notes = [
            Problem(sample.id, entry["note"]) for sample, entry in zip(samples, clean, strict=True) if entry["note"]
        ]
        listed = sorted({*problems, *notes}, key=lambda problem: (problem.id, problem.message))
        described = model.describe()
        described["cost"] |= total_cost([entry["cost"] for entry in clean]) if clean[0]["cost"] else {}
        result = build_result(described, whole, split, scoring.protocol, records, studies, listed)
        path = result_path(out, result)
        _write_examples(scoring, model, result, path, examples)
        write_result(path, result)
        results[path] = result
    for problem in listed:
        log.warning("%s", problem)
    return results
