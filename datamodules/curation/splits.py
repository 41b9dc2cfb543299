"""Grouped, stratified splits."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.errors import FileError, UserError
from ..common.files import PathLike, remove_scratch
from ..common.hashing import content_hashes, digest
from ..common.outputs import OutputFolder, claim_file, written_by
from ..common.progress import log
from ..layouts import open_data
from ..manifests.choices import Choices
from ..manifests.lists import read_list
from ..manifests.manifest import Manifest, is_unedited
from ..manifests.samples import SPLITS, Problem, Sample
from .duplicates import matches
from .groups import group_by_pattern, join_groups, same_content, same_donor, same_key
from .identities import identity_links
from .sources import POOL, add_sources, derive_masks
from .thumbnails import thumbnails

_SMALLEST_STRATUM = 10  # rarer kinds are pooled, or each would send its few samples to the largest split


def assign_groups(samples: Sequence[Sample], shares: dict[str, float], seed: int) -> dict[str, str]:
    """Each group's split, such that every label and kind of forgery is shared out as asked.

    Large groups go first, each to the split that lacks most of what it holds. The result depends on
    the groups' names and the seed alone, not on order or on a random generator's version.
    """
    kinds = Counter(sample.kind for sample in samples)
    strata = [(s.forged, s.kind if s.kind and kinds[s.kind] >= _SMALLEST_STRATUM else "") for s in samples]
    contents: dict[str, Counter[tuple[bool, str]]] = defaultdict(Counter)
    for sample, stratum in zip(samples, strata, strict=True):
        contents[sample.group][stratum] += 1
    names = [name for name, share in shares.items() if share > 0]
    if len(contents) < len(names):
        raise UserError(f"{len(contents)} independent picture(s) cannot fill {len(names)} splits; add more")
    totals = Counter(strata)
    share = np.array([shares[name] for name in names]) / sum(shares.values())
    placed = {stratum: np.zeros(len(names)) for stratum in totals}
    order = sorted(contents, key=lambda group: (-contents[group].total(), digest(f"{seed} {group!a}".encode())))
    assigned: dict[str, str] = {}
    unused = list(range(len(names)))
    for done, group in enumerate(order):
        # The Sainte-Laguë rule: how full each split would be, relative to its share.
        fullness = sum(n * (placed[s] + n / 2) / totals[s] for s, n in sorted(contents[group].items())) / share
        open_to = unused if len(order) - done <= len(unused) else range(len(names))
        chosen = min(open_to, key=fullness.__getitem__)
        unused = [index for index in unused if index != chosen]
        assigned[group] = names[chosen]
        for stratum, count in contents[group].items():
            placed[stratum][chosen] += count
    return assigned


def _merge_groups(manifest: Manifest, group_by: str | None) -> Manifest:
    """Join the groups that show the same picture, and set aside what cannot be read."""
    samples, problems, pictures = [], list(manifest.problems), []
    ordered = sorted(manifest.samples, key=lambda sample: sample.id)
    for sample, picture in zip(ordered, thumbnails(ordered), strict=True):
        if isinstance(picture, FileError):
            problems.append(Problem.unreadable(sample, picture))
        else:
            samples.append(sample)
            pictures.append(picture)
    hashes = content_hashes(sample.image for sample in samples)
    links = [
        *same_key(sample.group for sample in samples),
        *same_content(samples, hashes),
        *same_donor(samples, hashes),
    ]
    links += matches(pictures)
    if group_by:
        group_by_pattern([sample for sample in samples if not sample.id.startswith(POOL)], group_by)
    elif not manifest.public_set and not any(sample.origin for sample in samples):  # those are grouped by their makers
        links += identity_links(samples, links)
    join_groups(samples, links)
    return replace(manifest, samples=samples, problems=problems)


def _keep_official(samples: list[Sample], shares: dict[str, float], seed: int) -> list[Problem]:
    """Leave the test split as published. What shares its pictures leaves training."""
    held = {s.group: split for split in ("val", "test") for s in samples if s.split == split}
    leaking = [s for s in samples if s.split != held.get(s.group, s.split)]
    dropped = {sample.id for sample in leaking}
    samples[:] = [sample for sample in samples if sample.id not in dropped]
    rest = [sample for sample in samples if sample.group not in held]
    wanted = {name: share for name, share in shares.items() if name not in held.values()}
    groups = assign_groups(rest, wanted, seed)
    for sample in rest:
        sample.split = groups[sample.group]
    return [Problem(s.id, f"shows a picture of the {held[s.group]} split", skipped=True) for s in leaking]


def _is_a_split(path: Path) -> bool:
    return is_unedited(path) and bool(read_list(path, Choices()).splits) and not written_by("forge", [path.resolve()])


def split_data(
    data: PathLike | Manifest,
    out: PathLike | None = None,
    *,
    shares: Sequence[float] = (0.7, 0.15, 0.15),
    seed: int = 0,
    group_by: str | None = None,
    resplit: bool = False,
    pool: PathLike | None = None,
    masks_from_pairs: bool = False,
) -> Manifest:
    """Share a data set out to train, val and test, so that no picture is in two of them.

    A set's own validation and test splits are kept unless `resplit` is set. `pool` is a folder in which
    to look for the forgeries' authentic sources. `masks_from_pairs` derives missing masks from those.
    """
    if len(shares) != 3 or min(shares) < 0 or not sum(shares) > 0:
        raise UserError("--shares takes three numbers for train, val and test, such as 70 15 15")
    if out is not None and Path(out).suffix != ".jsonl":
        raise FileError(out, "a manifest's name must end in .jsonl")
    if masks_from_pairs and out is None:
        raise UserError("masks_from_pairs needs `out`, beside which the masks are written")
    opened = open_data(data)
    if out is not None:
        claim_file(out, opened.files, _is_a_split)
    manifest = replace(opened, samples=[replace(s, split=None if resplit else s.split) for s in opened.samples])
    if manifest.splits and not any(sample.split in (None, "train") for sample in manifest.samples):
        raise UserError(f"{manifest.name} is all validation or test data; pass --resplit to train on part of it")
    if group_by:
        group_by_pattern(map(replace, manifest.samples), group_by)  # refused now, and not after reading every image
    if pool is not None:
        manifest = add_sources(manifest, pool)
    manifest = _merge_groups(manifest, group_by)
    masks = OutputFolder(Path(out).resolve().with_suffix(".masks"), "split") if out and masks_from_pairs else None
    if masks:
        manifest.problems += derive_masks(manifest.samples, masks)
    manifest.problems += _keep_official(manifest.samples, dict(zip(SPLITS, shares, strict=True)), seed)
    for problem in manifest.problems:
        log.warning("%s", problem)
    if out is not None:
        manifest.save(out)
        remove_scratch(Path(out).parent)
    if masks and masks.folder.exists():
        masks.finish(stale=lambda name: False)  # an earlier split may still name them
    return manifest
