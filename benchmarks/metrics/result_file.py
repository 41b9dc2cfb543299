"""The result file: one model on one split under one protocol. It can be checked from itself alone."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike, check_format, read_json
from ...datamodules.common.hashing import digest
from ...datamodules.manifests.manifest import fingerprint
from ...datamodules.manifests.samples import Problem
from ..protocols.named import Protocol
from .marks import FORGERIES, ROLE_OF_SPLIT, ROLES, SUBJECTS, Marks
from .records import Record
from .summaries import main_figures, study_figures

FORMAT, VERSION = "forgeryzoo-result", 2
SUFFIX = ".result.json"
Result = dict[str, Any]

_PACKAGES = ("forgeryzoo", "torch", "torchmetrics", "numpy", "pillow")
_COUNTS = ("tp", "fp", "fn", "tn")
_METRICS_SINCE_VERSION_2 = ("false_alarm_regions", "cannot_judge_rate")
_SUBJECTS_IN_VERSION_1 = {
    "DiffNet": "documents",
    "DocDet": "documents",
    "Edger": "photos",
    "VitLora": "photos",
    "Hdff": "faces",
}


def protocol_of(result: Result) -> Protocol:
    return Protocol(**result["protocol"] | {"extra_metrics": tuple(result["protocol"]["extra_metrics"])})


def _derived(records: Sequence[Record], studies: Sequence[dict[str, Any]], protocol: Protocol) -> Result:
    """All that follows from the records."""
    return {
        "split": {
            "fingerprint": fingerprint((r["id"], bool(r["label"]), r["content"]) for r in records),
            "forged": sum(record["label"] for record in records),
            "authentic": sum(1 - record["label"] for record in records),
            "groups": len({record["group"] for record in records}),
        },
        **main_figures(records, protocol),
        "studies": [study | study_figures(study["study"], study["records"], records, protocol) for study in studies],
    }


def build_result(
    model: dict[str, Any],
    about: dict[str, Any],
    protocol: Protocol,
    records: list[Record],
    studies: list[dict[str, Any]],
    problems: list[Problem],
) -> Result:
    """`model` holds the fields `model`, `role`, `weights` and `cost`, and `about` the stated part of `split`."""
    derived = _derived(records, studies, protocol)
    result = {
        "format": FORMAT,
        "version": VERSION,
        **model,
        "protocol": asdict(protocol),
        "versions": {package: version(package) for package in _PACKAGES},
        "problems": [asdict(problem) for problem in problems],
        **derived | {"split": about | derived["split"]},
        "records": records,
    }
    return json.loads(json.dumps(result))


def file_name(name: str) -> str:
    """Safe on every file system, and different for different names even where case is ignored."""
    plain = re.sub(r"[^a-z0-9._-]+", "-", name.lower()).strip("-.")[:60]
    return plain if plain == name else f"{plain}-{digest(ascii(name).encode())[:6]}".lstrip("-")


def result_path(out: PathLike, result: Result) -> Path:
    folder = f"{file_name(result['split']['data'])}-{result['split']['fingerprint'][:8]}"
    return Path(out, folder, result["protocol"]["name"], file_name(result["model"]) + SUFFIX)


def result_text(result: Result) -> str:
    # A field or a record on each line keeps the file small and its diffs readable.
    fields = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in result.items() if key != "records"]
    records = ",\n".join(map(json.dumps, result["records"]))
    return "{\n" + ",\n".join([*fields, f'"records": [\n{records}\n]']) + "\n}\n"


def _disagreement(stated: Any, derived: Any, place: str, whole: bool = False) -> str | None:
    if isinstance(derived, dict):
        if whole and stated.keys() != derived.keys():
            return f"{place} lists other figures than its records give"
        found = (
            _disagreement(stated[key], value, f"{place}.{key}".lstrip("."), whole or key in ("metrics", "breakdowns"))
            for key, value in derived.items()
            if key != "records"
        )
    elif isinstance(derived, list):
        found = (_disagreement(a, b, f"{place}[{n}]") for n, (a, b) in enumerate(zip(stated, derived, strict=True)))
    else:
        close = (
            isinstance(derived, float)
            and isinstance(stated, int | float)
            and math.isclose(stated, derived, abs_tol=1e-6)
        )
        return None if close or stated == derived else f"{place} is {stated}, but its records give {derived}"
    return next(filter(None, found), None)


def _impossible(record: Record, threshold: float | None) -> bool:
    shares = [record[key] for key in ("score", "auc", "ap", "permuted_f1", "best_f1", "shortcut") if key in record]
    return bool(
        not all(0 <= share <= 1 for share in shares)
        or (record.get("unjudged") and record["score"] + record.get("tp", 0) + record.get("fp", 0))
        or any(record.get(count, 0) < 0 for count in _COUNTS)
        or not 0 <= record.get("patch_iou", 0) <= record.get("patch_f1", 0) <= record.get("patches", 0)
        or (threshold is not None and record["flagged"] != (record["score"] > threshold))
    )


def _fault(result: Result) -> str | None:
    records, protocol = result["records"], protocol_of(result)
    if not isinstance(result["model"], str) or not isinstance(result["weights"]["digest"], str):
        return "it names no model or no weights"
    marks = (result["role"], ROLES), (result["split"]["subject"], SUBJECTS), (result["split"]["forgeries"], FORGERIES)
    if any(mark not in (None, *options) for mark, options in marks):
        return "its role, subject or kind of forgeries is unknown"
    if len({record["id"] for record in records}) != len(records) or not records:
        return "its records are missing or repeat an image"
    threshold = result["weights"]["threshold"] if protocol.image_threshold is None else protocol.image_threshold
    for measured in (records, *(study["records"] for study in result["studies"])):
        for record, original in zip(measured, records, strict=True):
            if _impossible(record, threshold) or (not original["label"] and record.get("tp", 0) + record.get("fn", 0)):
                return f"the record of {original['id']} is impossible"
    return None


def _upgraded(old: Result, derived: Result) -> Result:
    """Version 1 with the marks that can be told from it, and the newer metrics that its records give."""

    def completed(stated: Result, figures: Result) -> Result:
        added = {name: figure for name, figure in figures["metrics"].items() if name in _METRICS_SINCE_VERSION_2}
        return stated | {"metrics": stated["metrics"] | added}

    subject = _SUBJECTS_IN_VERSION_1.get(old["weights"]["detector"])
    return completed(old, derived) | {
        "version": VERSION,
        "role": ROLE_OF_SPLIT.get(old["split"]["name"]),
        "weights": old["weights"] | {"subject": subject},
        "split": old["split"] | Marks().of_set(old["split"]),
        "studies": list(map(completed, old["studies"], derived["studies"])),
    }


def read_result(path: PathLike) -> Result:
    """Read a result, recompute every figure from its records, and refuse it if any differs."""
    result = read_json(path)
    check_format(path, result, FORMAT, VERSION)
    try:
        derived = _derived(result["records"], result["studies"], protocol_of(result))
        result = _upgraded(result, derived) if result["version"] == 1 else result
        fault = _fault(result) or _disagreement(result, derived, "")
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        fault = f"a field is missing or malformed ({error!r})"
    if fault:
        raise FileError(path, f"disagrees with itself: {fault}; run the benchmark again")
    return result
