"""Which saved file or row stands for which image."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ....datamodules.common.errors import FileError
from ....datamodules.common.files import PathLike
from ....datamodules.manifests.labels import plain_label, split_in
from ....datamodules.manifests.samples import Sample

_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|tiff?|webp|bmp|gif|avif|hei[cf]|pdf|np[yz])(#1\b|#None)?(?=[#._-]|$)", re.I)
_TAGGED = re.compile(r"(.+?)[_. -]((?:pred[_-])?[a-z]+)")
_PREDICTION_TAG = re.compile(r"pred.*|map|heatmap|probs?|out|output|result")
_OTHER_TAGS = {"gt", "label", "truth", "target", "edge", "conf", "overlay", "image", "img", "input"}


class _Name(NamedTuple):
    written: str
    folders: tuple[str, ...]
    file: str
    stem: str
    """Without any suffix, and with the page from the second on."""


def _parse(written: str) -> _Name:
    *folders, file = written.casefold().replace("\\", "/").split("/")
    return _Name(written, tuple(folders), file, _SUFFIX.sub("", file))


def _tails(folders: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [folders[start:] for start in range(len(folders) + 1)]


def _contradicts(sample: Sample, name: _Name) -> bool:
    """Whether the name lies in the folder of another split or label than the sample's id does."""
    ours = sample.id.split("/")[:-1]
    theirs = name.folders[-len(ours) :] if ours else ()
    labels = [[label for label in map(plain_label, side) if label is not None][-1:] for side in (ours, theirs)]
    splits = split_in(ours), split_in(theirs)
    return (all(splits) and splits[0] != splits[1]) or (all(labels) and labels[0] != labels[1])


def _by_stem(samples: Sequence[Sample], ours: Sequence[_Name], theirs: Sequence[_Name]) -> dict[str, str]:
    """Each is looked for only in the folder that is most like its own, so a namesake elsewhere never stands in."""
    index: dict[tuple[str, ...], dict[str, list[_Name]]] = defaultdict(lambda: defaultdict(list))
    for name in theirs:
        for tail in _tails(name.folders):
            index[tail][name.stem].append(name)
    splits = {split_in(folders[:1]) for folders in index}
    claims = defaultdict(list)
    for sample, own in zip(samples, ours, strict=True):
        folder = next((index[tail] for tail in _tails(own.folders) if tail in index), {})
        found = [name for name in folder.get(own.stem, ()) if not _contradicts(sample, name)]
        if sample.split and sample.split in splits and not split_in(own.folders):
            found = [name for name in found if split_in(name.folders) in (None, sample.split)]
        if len(found) > 1:
            found = [name for name in found if name.file.startswith(own.file)]
        if len(found) == 1:
            claims[found[0].written].append(sample.id)
    return {ids[0]: written for written, ids in claims.items() if len(ids) == 1}


def _views(samples: Sequence[Sample]) -> list[list[_Name]]:
    """A tool knows an image by its file. Failing that, the names may be our ids."""
    files = [_parse(f"{s.image}#{s.page}" if s.page else s.image) for s in samples]
    return [files, [_parse(sample.id) for sample in samples]]


def match(samples: Sequence[Sample], names: Iterable[str], place: PathLike) -> dict[str, str]:
    """By sample id, the name that stands for it. Names may all bear one tag, as in `17_pred.png`."""
    theirs, views = list(map(_parse, names)), _views(samples)
    stems = {name.stem for view in views for name in view}
    by_tag: dict[str, list[_Name]] = {"": []}
    for name in theirs:
        if name.stem in stems:
            by_tag[""].append(name)
        elif (tagged := _TAGGED.fullmatch(name.stem)) and tagged[1] in stems:
            by_tag.setdefault(tagged[2], []).append(name._replace(stem=tagged[1]))
    # What is not a prediction is scored only if nothing else is there, as when masks check the scoring.
    tags = [tag for tag in by_tag if tag not in _OTHER_TAGS and by_tag[tag]] or list(by_tag)
    tags = list(filter(_PREDICTION_TAG.fullmatch, tags)) or tags
    matches = {tag: max((_by_stem(samples, view, by_tag[tag]) for view in views), key=len) for tag in tags}
    best, *others = sorted(tags, key=lambda tag: -len(matches[tag]))
    if others and len(matches[others[0]]) == len(matches[best]) > 0:
        key = min(matches[best].keys() & matches[others[0]].keys(), default=None)
        kinds = " and ".join(matches[tag].get(key or "", tag) for tag in (best, others[0]))
        raise FileError(place, f"holds two kinds of map, such as {kinds}; keep one kind in the folder")
    return matches[best]
