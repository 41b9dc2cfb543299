"""What is wrong with a data set, and how it could mislead."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..common.errors import FileError
from ..common.files import PathLike, read_json, remove_scratch, write_file
from ..common.hashing import content_hashes
from ..common.outputs import claim_file
from ..images.masks import mask_fit
from ..layouts import open_data
from ..manifests.manifest import Manifest
from ..manifests.samples import LEFT_OUT, Problem, Sample
from .duplicates import matches
from .groups import families, same_content, same_donor, same_key, seen_in_training
from .shortcuts import shortcut_scores
from .thumbnails import Thumbnail, thumbnails

CHECKS = (
    "unreadable files",
    "left out by the layout",
    "missing masks",
    "empty masks",
    "wrong-size masks",
    "masks against the label",
    "masks that look inverted",
    "exact duplicates",
    "near duplicates",
    "sources shared between splits",
    "sources in a model's training data",
)
_NAMES_SHOWN = 4


@dataclass(frozen=True)
class Shortcut:
    auc: float | None
    """Of a classifier that sees only format, size and JPEG headers. None if there is too little to measure."""

    @property
    def misleads(self) -> bool:
        return self.auc is not None and self.auc > 0.6

    def __str__(self) -> str:
        if self.auc is None:
            return "no shortcut figure; it needs five groups of each label"
        verdict = "an image AUC below that proves nothing" if self.misleads else "no shortcut"
        return f"headers alone predict the label with AUC {self.auc:.3f}; {verdict}"


@dataclass
class Audit:
    images: int
    findings: dict[str, list[str]]
    shortcuts: dict[str, Shortcut]


def _mask_findings(sample: Sample, picture: Thumbnail, has_masks: bool) -> Iterator[tuple[str, str]]:
    if picture.mask_shape is None:
        if sample.forged and has_masks:
            yield "missing masks", sample.id
    elif not sample.forged:
        if picture.marked:
            yield "masks against the label", f"{sample.id}: labelled authentic, but its mask marks pixels"
    elif not picture.marked:
        yield "empty masks", sample.id
    elif note := mask_fit(picture.mask_shape, picture.shape, picture.orientation)[1]:
        yield "wrong-size masks", f"{sample.id}: {note}"
    elif 0.9 < picture.marked / (picture.shape[0] * picture.shape[1]) < 1:
        yield "masks that look inverted", f"{sample.id}: if black means forged, add @mask_rule=dark"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _copy_findings(samples: list[Sample], pictures: list[Thumbnail], places: list[str]) -> Iterator[tuple[str, str]]:
    hashes = content_hashes(sample.image for sample in samples)
    copies = [(hashes.get(sample.image), sample.page) for sample in samples]
    for family in families(len(samples), same_key(copies)):
        if len(family) > 1:
            conflict = " (their labels differ)" if len({samples[i].forged for i in family}) > 1 else ""
            yield "exact duplicates", _listed([samples[i].id for i in family]) + conflict
    similar = list(matches(pictures))
    # A forgery is meant to resemble its source, so only likeness between groups is news.
    unexpected = [(a, b) for a, b in similar if samples[a].group != samples[b].group and copies[a] != copies[b]]
    for family in families(len(samples), unexpected):
        if len(family) > 1:
            yield "near duplicates", _listed([samples[i].id for i in family])
    links = [*similar, *same_content(samples, hashes), *same_donor(samples, hashes)]
    links += same_key(sample.group for sample in samples)
    for family in families(len(samples), links):
        one_each = {places[i]: samples[i].id for i in family}
        if len(one_each) > 1:
            yield ("sources shared between splits", _listed([f"{name} ({place})" for place, name in one_each.items()]))


def _shortcut(samples: Sequence[Sample]) -> Shortcut:
    if not (scores := shortcut_scores(samples)):
        return Shortcut(None)
    from sklearn.metrics import roc_auc_score

    labels = {sample.id: sample.forged for sample in samples}
    return Shortcut(float(roc_auc_score([labels[name] for name in scores], list(scores.values()))))


def _is_an_audit(path: Path) -> bool:
    return isinstance(stored := read_json(path), dict) and stored.keys() == {"images", "findings", "shortcuts"}


def audit_data(
    *data: PathLike | Manifest, trained_on: Mapping[str, Collection[str]] | None = None, out: PathLike | None = None
) -> Audit:
    """Check one data set, or several against each other. `trained_on` maps a model's name to `card.sources`."""
    audit = Audit(0, {check: [] for check in CHECKS}, {})
    found: list[tuple[str, str]] = []
    samples: list[Sample] = []
    pictures: list[Thumbnail] = []
    places: list[str] = []
    manifests = list(map(open_data, data))
    if out is not None:
        claim_file(out, [file for manifest in manifests for file in manifest.files], _is_an_audit)
    for number, manifest in enumerate(manifests, 1):
        name = f"{manifest.name} ({number})" if manifest.name in audit.shortcuts else manifest.name
        prefix, readable = f"{name}/" if len(data) > 1 else "", []
        audit.images += len(manifest)
        left = [problem for problem in manifest.problems if problem.skipped or problem.message.startswith(LEFT_OUT)]
        found += [("left out by the layout", f"{prefix}{p.id}: {p.message.removeprefix(LEFT_OUT)}") for p in left]
        has_masks = any(sample.forged and sample.localised for sample in manifest.samples)
        for sample, picture in zip(manifest.samples, thumbnails(manifest.samples), strict=True):
            sample = replace(sample, id=prefix + sample.id, group=prefix + sample.group) if prefix else sample
            if isinstance(picture, FileError):
                found.append(("unreadable files", f"{sample.id}: {Problem.unreadable(sample, picture).message}"))
                continue
            found += _mask_findings(sample, picture, has_masks)
            readable.append(sample)
            pictures.append(picture)
            places.append(prefix + (sample.split or "all"))
        samples += readable
        audit.shortcuts[name] = _shortcut(readable)
    found += _copy_findings(samples, pictures, places)
    for model, sources in (trained_on or {}).items():
        tested = [sample for sample in samples if sample.split in (None, "test")]
        found += [(CHECKS[-1], f"{name} ({model})") for name in sorted(seen_in_training(tested, samples, sources))]
    for check, finding in found:
        audit.findings[check].append(finding)
    if out is not None:
        write_file(out, json.dumps(asdict(audit), indent=1))
        remove_scratch(Path(out).parent)
    return audit
