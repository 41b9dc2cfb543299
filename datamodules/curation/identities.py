"""People, cases and other identities that file names show, such as `005` in `005_03.jpg`."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..common.progress import log
from ..manifests.labels import plain_label, split_in
from ..manifests.samples import Sample
from .groups import Link, families, same_key

_LARGEST_IDENTITY, _FEW_FILES = 0.1, 4  # a share of the set; a name that more files bear is rather their type
_LARGEST_FAMILY = 0.35


def _stem(sample: Sample) -> str:
    return sample.id.rpartition("/")[2].rsplit(".", 1)[0]


def _names(sample: Sample) -> Iterator[str]:
    """Its folder, and then ever longer beginnings of its name."""
    folders, stem = sample.id.split("/")[:-1], _stem(sample)
    if folders and plain_label(folders[-1]) is None and not split_in(folders[-1:]):
        yield f"{folders[-1]}/"
    for word in itertools.islice(re.finditer(r"[^_\-. ]+", stem), 4):
        if plain_label(word[0]) is None or any(map(str.isdigit, word[0])):
            yield stem[: word.end()]


def identity_links(samples: Sequence[Sample], links: Sequence[Link]) -> list[Link]:
    """Links between files that share a beginning or a folder which few others have, beyond the known `links`.

    What looks like an identity but cannot be kept together is named in a warning.
    """
    names = [list(_names(sample)) for sample in samples]
    counts = Counter(itertools.chain.from_iterable(names))
    limit = max(_LARGEST_IDENTITY * len(samples), min(_FEW_FILES, len(samples) / 4))
    bearers: dict[str, list[int]] = defaultdict(list)
    for index, own in enumerate(names):
        if name := next((name for name in own if 1 < counts[name] <= limit), None):
            bearers[name].append(index)
    # The same whole name in two folders is only the same running number.
    shown = {
        name: [samples[index] for index in members]
        for name, members in bearers.items()
        if len({samples[index].group for index in members}) > 1 and len({_stem(samples[i]) for i in members}) > 1
    }
    if not shown:
        groups = Counter(name for name, _ in {(n, s.group) for s, own in zip(samples, names, strict=True) for n in own})
        large = [name for name, count in counts.items() if limit < count <= len(samples) / 3 and groups[name] > 1]
        if sum(counts[name] for name in large) > len(samples) / 2:
            _ask(f"Many files share names such as '{min(large)}', and may land in different splits")
        return []

    def held(index: int) -> str | None:  # a set's own validation and test splits stay as they are
        return None if samples[index].split == "train" else samples[index].split

    keys = {index: (name, held(index)) for name in shown for index in bearers[name]}
    if crossing := [name for name in shown if len({*map(held, bearers[name])}) > 1]:
        log.warning(
            "%d names, such as '%s', are in two of the set's own splits; see --resplit", len(crossing), crossing[0]
        )
    found = list(same_key(map(keys.get, range(len(samples)))))
    before, after = (max(map(len, families(len(samples), joins))) for joins in (links, [*links, *found]))
    if after > max(before, _LARGEST_FAMILY * len(samples)):
        _ask(f"Files share names such as '{min(shown)}', but too many are related to keep each name in one split")
        return []
    if found:
        log.info(
            "Files that share one of %d names, such as '%s', stay together; see --group-by", len(shown), min(shown)
        )
    return found


def _ask(finding: str) -> None:
    log.warning("%s; if a name is one person or document, give --group-by", finding)
