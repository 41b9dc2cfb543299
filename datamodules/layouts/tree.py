"""What the layouts share: finding folders, pairing images with masks, and building samples."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common.files import find_files, is_clutter
from ..manifests.samples import Problem, Sample

Entries = Iterable[Sample | Problem]
Key = Callable[[Path], Hashable]


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(entry.path) for entry in entries if entry.is_dir() and not is_clutter(entry.name))


def stem(path: Path) -> str:
    return path.stem.casefold()


def bare_stem(path: Path) -> str:
    """The stem without what people append to name a mask: `a_gt`, `a-mask`, `a.jpg`."""
    return re.sub(r"(\.(jpe?g|png|tiff?))?([_. -](gt|mask|edgemask|label))?$", "", stem(path))


def pair(images: Sequence[Path], masks: Sequence[Path], *keys: Key) -> dict[Path, Path]:
    """Pair by each key in turn, among the files still unpaired, where the key leaves no doubt."""
    pairs: dict[Path, Path] = {}
    for key in keys:
        taken = set(pairs.values())
        candidates: dict[Hashable, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for image in images:
            if image not in pairs:
                candidates[key(image)][0].append(image)
        for mask in masks:
            if mask not in taken:
                candidates[key(mask)][1].append(mask)
        pairs.update((one[0], other[0]) for one, other in candidates.values() if len(one) == len(other) == 1)
    return pairs


@dataclass(frozen=True)
class Tree:
    """A data set's folder. Ids are paths from its root."""

    root: Path

    def folder(self, *names: str) -> Path | None:
        """The first of these subfolders that exists, in any case."""
        present = {path.name.casefold(): path for path in subfolders(self.root)}
        return next((present[name.casefold()] for name in names if name.casefold() in present), None)

    def has(self, *patterns: str) -> bool:
        return all(next(self.root.glob(pattern), None) for pattern in patterns)

    def images(self, *names: str) -> list[Path]:
        """The images below the first of these subfolders that exists, or below the root."""
        folder = self.folder(*names) if names else self.root
        return find_files(folder) if folder else []

    def id(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def sample(self, image: Path, forged: bool, mask: Path | None = None, /, **fields: Any) -> Sample:
        return Sample(self.id(image), str(image), forged, str(mask) if mask else None, **fields)

    def pair(self, images: Sequence[Path], masks: Sequence[Path], *keys: Key) -> dict[Path, Path]:
        """By name: first within like subfolders, then anywhere, then by `keys`."""

        def place(path: Path) -> tuple[str, ...]:
            return path.parts[len(self.root.parts) + 1 : -1]

        by_name = (lambda p: (place(p), p.name), lambda p: (place(p), stem(p)), lambda p: (place(p), bare_stem(p)))
        return pair(images, masks, *by_name, stem, bare_stem, *keys)

    def forgery(self, image: Path, mask: Path | None, **fields: Any) -> Entries:
        """A forged image in a set that should have its mask."""
        if mask is None or not mask.exists():
            mask = None
            yield Problem(self.id(image), "no mask was found; counted as forged with no mask")
        yield self.sample(image, True, mask, **fields)


@dataclass(frozen=True)
class Layout:
    name: str
    recognise: Callable[[Tree], object]
    read: Callable[[Tree], Entries]
    offered_at: str | None = None
    """Where its authors offer the set. None for the layouts of users' own folders."""
    qualities_in: str | None = None
    """The folder that records each image's JPEG qualities, if the set's protocol prescribes some."""
