"""Which samples come from one source picture."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ..common.errors import UserError
from ..common.hashing import content_hashes
from ..manifests.samples import Sample

Link = tuple[int, int]
"""The indices of two samples that belong together."""


def group_by_pattern(samples: Iterable[Sample], pattern: str) -> None:
    """Set each group to what the pattern, or its first parentheses, finds in the file's name."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise UserError(f"--group-by '{pattern}' is not a regular expression ({error})") from error
    for sample in samples:
        if not (found := expression.search(sample.id.rpartition("/")[2])):
            raise UserError(f"--group-by '{pattern}' finds nothing in '{sample.id}'; widen the pattern")
        sample.group = found[min(expression.groups, 1)]


def same_key(keys: Iterable[object]) -> Iterable[Link]:
    """Link each index to the first with its key. None links nothing."""
    first: dict[object, int] = {}
    for index, key in enumerate(keys):
        if key is not None and first.setdefault(key, index) != index:
            yield first[key], index


def same_content(samples: Sequence[Sample], hashes: dict[str, str]) -> list[Link]:
    """Links between copies of one file, and between a file and what was made from it."""
    files = [hashes.get(sample.image) for sample in samples]
    return [*same_key(files), *same_key(s.origin or file for s, file in zip(samples, files, strict=True))]


def same_donor(samples: Sequence[Sample], hashes: dict[str, str]) -> Iterable[Link]:
    """Links between a splice and whatever else shows the picture that it was cut from."""
    holders = {sample.origin or hashes.get(sample.image): index for index, sample in enumerate(samples)}
    return [(holders.setdefault(s.donor, index), index) for index, s in enumerate(samples) if s.donor]


def families(count: int, links: Iterable[Link]) -> list[list[int]]:
    """The connected sets of indices, each in rising order."""
    if not (links := list(links)):
        return [[index] for index in range(count)]
    from scipy.sparse import coo_array, csgraph

    graph = coo_array(([True] * len(links), tuple(zip(*links, strict=True))), shape=(count, count))
    members = defaultdict(list)
    for index, family in enumerate(csgraph.connected_components(graph, directed=False)[1].tolist()):
        members[family].append(index)
    return list(members.values())


def join_groups(samples: Sequence[Sample], links: Iterable[Link]) -> None:
    """Give linked groups the first of their names."""
    if across := [(one, other) for one, other in links if samples[one].group != samples[other].group]:
        for family in families(len(samples), [*across, *same_key(sample.group for sample in samples)]):
            name = min(samples[index].group for index in family)
            for index in family:
                samples[index].group = name


def with_copies_joined(samples: Sequence[Sample], everything: Sequence[Sample]) -> list[Sample]:
    """`everything`, where the groups of those `samples` that are identical files have become one."""
    hashes, joined = content_hashes(sample.image for sample in samples), [replace(sample) for sample in samples]
    join_groups(joined, same_key(hashes.get(sample.image) for sample in samples))
    names = {old.group: new.group for old, new in zip(samples, joined, strict=True) if old.group != new.group}
    return [replace(sample, group=names[sample.group]) if sample.group in names else sample for sample in everything]


def seen_in_training(tested: Iterable[Sample], everything: Sequence[Sample], sources: Collection[str]) -> set[str]:
    """The ids in `tested` whose group holds, or was made from, a file with one of these content hashes."""
    if not sources:
        return set()
    tested, known = list(tested), set(sources)
    groups = {sample.group for sample in tested}
    relatives = [sample for sample in everything if sample.group in groups]
    hashes = content_hashes(sample.image for sample in relatives)
    seen = {sample.group for sample in relatives if sample.origin in known or hashes.get(sample.image) in known}
    return {sample.id for sample in tested if sample.group in seen}
