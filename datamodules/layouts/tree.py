"""What the layouts share: finding folders, pairing images with masks, and building samples."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common.errors import FileError
from ..common.files import is_clutter
from ..manifests.choices import Choices
from ..manifests.labels import plain_label
from ..manifests.samples import Problem, Sample
from .listing import FEW, Listing, is_image

Entries = Iterable[Sample | Problem]
Key = Callable[[Path], Hashable]
IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
MASK_FOLDERS = ("masks", "mask", "gt", "groundtruth", "ground_truth", "segmentationclass", "labels", "annotations")
_ROLES = frozenset((*IMAGE_FOLDERS, *MASK_FOLDERS))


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
        if len(pairs) == min(len(images), len(masks)):
            break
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
    listing: Listing

    @property
    def choices(self) -> Choices:
        return self.listing.choices

    def below(self, folder: Path) -> "Tree":
        return Tree(folder, self.listing)

    def subfolders(self) -> list[Path]:
        return [folder for folder in subfolders(self.root) if self.listing.below(folder)]

    def files(self, *suffixes: str) -> list[Path]:
        return [path for path in self.listing.below(self.root) if path.suffix.lower() in suffixes]

    def parents(self, path: Path) -> tuple[str, ...]:
        """The names of the folders between the root and a file."""
        return path.parts[len(self.root.parts) : -1]

    def label(self, *folders: str) -> bool | None:
        """What the innermost of these folders that names a label says."""
        for name in reversed(folders):
            for label in (
                self.choices.label(name),
                {"before": False, "after": True}.get(name.casefold()),
                plain_label(name),
            ):
                if label is not None:
                    return label
        return None

    def place(self, path: Path, start: int = 1) -> tuple[str, ...]:
        """The subfolders that an image shares with its mask."""
        return tuple(name for name in self.parents(path)[start:] if name.casefold() not in _ROLES)

    def folder(self, *names: str) -> Path | None:
        """The first of these subfolders that exists, in any case."""
        present = {path.name.casefold(): path for path in self.subfolders()}
        return next((present[name.casefold()] for name in names if name.casefold() in present), None)

    def has(self, *patterns: str) -> bool:
        return all(next(self.root.glob(pattern), None) for pattern in patterns)

    def images(self, *names: str) -> list[Path]:
        """The images below the first of these subfolders that exists, or below the root."""
        folder = self.folder(*names) if names else self.root
        return list(filter(is_image, self.listing.below(folder))) if folder else []

    def id(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def sample(self, image: Path, forged: bool, mask: Path | None = None, /, **fields: Any) -> Sample:
        return Sample(self.id(image), str(image), forged, str(mask) if mask else None, **fields)

    def pair(self, images: Sequence[Path], masks: Sequence[Path], *keys: Key) -> dict[Path, Path]:
        """By name: first within like subfolders, then anywhere, then by `keys`."""
        place = self.place
        by_name = (lambda p: (place(p), p.name), lambda p: (place(p), stem(p)), lambda p: (place(p), bare_stem(p)))
        return pair(
            images,
            masks,
            lambda p: (place(p, 0), p.name),
            lambda p: (place(p, 0), bare_stem(p)),
            *by_name,
            stem,
            bare_stem,
            *keys,
        )

    def without_label(self, images: Sequence[Path], why: str) -> Entries:
        settle = "add @unmasked=authentic to the data's name if such images are authentic"
        if len(images) > FEW and not self.choices.unmasked:
            raise FileError(images[0], f"{why} ({len(images)} images in all); {settle}, or else @unmasked=skip")
        return (Problem(self.id(image), f"{why}; {settle}", skipped=True) for image in images)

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
