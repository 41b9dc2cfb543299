"""Which samples come from one source picture."""

import re
from collections.abc import Collection, Iterable, Sequence

from ..common.errors import UserError
from ..common.hashing import content_hashes
from ..manifests.samples import Sample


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


def same_key(keys: Iterable[object]) -> Iterable[tuple[int, int]]:
    """Link each index to the first with its key. None links nothing."""
    first: dict[object, int] = {}
    for index, key in enumerate(keys):
        if key is not None and first.setdefault(key, index) != index:
            yield first[key], index


def same_content(samples: Sequence[Sample], hashes: dict[str, str]) -> list[tuple[int, int]]:
    """Links between copies of one file, and between a file and what was made from it."""
    files = [hashes.get(sample.image) for sample in samples]
    return [*same_key(files), *same_key(s.origin or file for s, file in zip(samples, files, strict=True))]


def families(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The connected sets of indices, each in rising order."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(count))
    for link in links:
        joined.merge(*link)
    return list(map(sorted, joined.subsets()))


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
