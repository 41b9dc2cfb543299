"""From a finished scoring to result files, with example pictures beside them."""

import json
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import write_file
from ...datamodules.common.hashing import digest
from ...datamodules.common.outputs import OutputFolder
from ...datamodules.common.progress import log
from ...datamodules.curation.groups import seen_in_training
from ...datamodules.curation.shortcuts import shortcut_scores
from ...datamodules.manifests.samples import Problem, Sample
from ..metrics.examples import examples_folder
from ..metrics.marks import Marks
from ..metrics.records import Record, as_rows
from ..metrics.result_file import SUFFIX, Result, build_result, protocol_of, read_result, result_path, result_text
from ..protocols.suites import Task
from .costs import total_cost
from .models import Scored
from .pictures import pick_examples, pictures
from .scoring import Scoring
from .variants import CLEAN


def _study_key(study: dict[str, Any]) -> tuple[Any, ...]:
    return study["study"], study["name"], study["level"]


def _same_scores(one: Result, other: Result) -> bool:
    return np.array_equal(as_rows(one["records"]), as_rows(other["records"]), equal_nan=True)


def _merged(new: Result, old: Result, marks: Marks) -> Result | None:
    """The new result with the old one's marks and further studies, or None if something of the old would be lost."""
    fresh = {_study_key(study): study for study in new["studies"]}
    earlier = {_study_key(study): study for study in old["studies"]}
    same_model = new["weights"]["digest"] == old["weights"]["digest"] and protocol_of(new) == protocol_of(old)
    if not same_model or (earlier.keys() - fresh.keys() and not _same_scores(new, old)):
        return None
    stated = {key: old["split"][key] for key in ("subject", "forgeries", "synthetic") if old["split"][key]}
    return new | {
        "role": "validation" if old["role"] == "validation" else new["role"],
        "split": new["split"] | marks.of_set(new["split"] | stated),
        "studies": list((earlier | fresh).values()),
    }


@dataclass(frozen=True)
class Reporting:
    out: Path
    marks: Marks
    examples: int
    example_ids: Sequence[str]

    def _place(self, result: Result) -> tuple[Path, Result]:
        """A result replaces only an earlier one of the same weights, and only if it then holds all of that."""
        usual = result_path(self.out, result)
        scores = digest(json.dumps([result["protocol"], result["records"]]).encode())
        weights = "-" + result["weights"]["digest"][:6]
        for ending in ("", weights, f"{weights}-{scores[:6]}"):
            path = usual.with_name(usual.name.removesuffix(SUFFIX) + ending + SUFFIX)
            try:
                merged = _merged(result, read_result(path), self.marks) if path.exists() else result
            except FileError as error:
                raise FileError(path, "is not a result as it was written; move it or choose another --out") from error
            if merged:
                if ending:
                    log.info("%s holds another result of that name, so this one is %s", usual, path.name)
                return path, merged
        raise FileError(path, "holds another result of that name; move it or choose another --out")

    def _result(
        self, scoring: Scoring, task: Task, model: Scored, known: dict[str, Record], problems: Sequence[Problem]
    ) -> Result:
        journal, samples = scoring.journals[model.name].read(), [s for s in scoring.samples if s.id in known]
        entries = {v: [journal[scoring.key(sample, v)] for sample in samples] for v in scoring.variants_of(model)}
        clean, seen = entries.pop(CLEAN), seen_in_training(samples, task.whole.samples, model.sources)
        records, listed = [], set(problems)
        for sample, entry in zip(samples, clean, strict=True):
            named = {"id": sample.id, "group": sample.group, "content": scoring.contents[sample.id]}
            record = named | {"truth": entry["truth"]} | entry["record"] | known[sample.id]
            records.append(record | ({"seen": 1} if sample.id in seen else {}))
            listed.update([Problem(sample.id, entry["note"])] if entry["note"] else [])
        studies = [variant._asdict() | {"records": [e["record"] for e in found]} for variant, found in entries.items()]
        for study in studies:
            study.update({"judge": Path(scoring.judge).name} if study["name"] == "predicted" else {})
        described: dict[str, Any] = {
            "model": model.name,
            "role": self.marks.role(model.name, task.split),
        } | model.describe()
        described["cost"] |= total_cost([entry["cost"] for entry in clean]) if clean[0]["cost"] else {}
        whole = task.whole
        about = {"data": whole.name, "name": task.split, "synthetic": whole.synthetic, "public_set": whole.public_set}
        about |= self.marks.of_set(about | {"subject": whole.subject})
        ordered = sorted(listed, key=lambda problem: (problem.id, problem.message))
        return build_result(described, about, scoring.protocol, records, studies, ordered)

    def _illustrate(self, scoring: Scoring, results: dict[Path, Result]) -> None:
        records, samples = next(iter(results.values()))["records"], {s.id: s for s in scoring.samples}
        named = [record for record in records if record["id"] in self.example_ids]
        folders = {r["model"]: OutputFolder(examples_folder(path), "benchmark") for path, r in results.items()}
        for record in named if self.example_ids else pick_examples(records, self.examples):
            example, predictions = scoring.illustrate(samples[record["id"]])
            for model, folder in folders.items():
                for name, content in pictures(record, example, predictions[model]):
                    folder.write(name, content)
        for folder in folders.values():
            if folder.folder.exists():
                folder.finish()

    def write(self, scoring: Scoring, task: Task, problems: Sequence[Problem]) -> dict[Path, Result]:
        """Every model is scored on the same samples: what one could not read is skipped for all."""
        skipped = {problem.id for problem in problems if problem.skipped}
        samples = [sample for sample in scoring.samples if sample.id not in skipped]
        if not samples:
            raise UserError(f"no image of {task.whole.name} could be read ({problems[0]})")
        known = _known_of(samples)
        results = dict(self._place(self._result(scoring, task, model, known, problems)) for model in scoring.models)
        self._illustrate(scoring, results)
        for path, result in results.items():
            # By way of the cache, so that a killed run leaves no scratch file among results that others write too.
            write_file(staged := scoring.cache / uuid.uuid4().hex, result_text(result))
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staged, path)
        for problem in result["problems"]:
            log.warning("%s", Problem(**problem))
        return results


def _known_of(samples: Sequence[Sample]) -> dict[str, Record]:
    """By id, the fields of a record that no model affects."""
    shortcuts = shortcut_scores(samples)
    known = {s.id: {"kind": s.kind, "source": s.source, "shortcut": shortcuts.get(s.id)} for s in samples}
    return {key: {name: value for name, value in fields.items() if value is not None} for key, fields in known.items()}
