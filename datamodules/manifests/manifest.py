"""A list of samples, its fingerprint, and the file that stores it."""

import functools
import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ..common.errors import UserError, unknown
from ..common.files import PathLike, read_bytes, write_file
from ..common.hashing import content_hashes, digest
from .samples import SPLITS, Problem, Sample

FORMAT, VERSION = "forgeryzoo-manifest", 1
PATH_FIELDS = ("image", "mask", "context")


def content_digests(samples: Sequence[Sample]) -> dict[str, str]:
    """By id, a digest of the sample's image and truth. No path enters it."""
    hashes = content_hashes(path for sample in samples for path in (sample.image, sample.mask) if path)

    def describe(sample: Sample) -> list[Any]:
        # The mask of an authentic image is empty, whether or not a file says so.
        mask = [hashes.get(sample.mask), sample.mask_rule] if sample.mask and sample.forged else None
        outlines = [[float(number) for number in points] for points in sample.polygons or ()]
        rarer: list[Any] = [*(sample.runs or ()), *["stored"] * (sample.frame == "stored")]
        if sample.canvas and any(len(points) > 4 for points in outlines):  # they are then filled in COCO's way
            rarer.append(sample.canvas)
        return [hashes.get(sample.image), sample.page, mask, outlines, sample.qualities, *rarer]

    return {sample.id: digest(json.dumps(describe(sample)).encode()) for sample in samples}


def fingerprint(samples: Iterable[tuple[str, bool, str]]) -> str:
    """Of (id, forged, content digest) triples, in any order."""
    return digest(json.dumps(sorted(samples)).encode())


@dataclass
class Manifest:
    name: str
    samples: list[Sample]
    problems: list[Problem] = field(default_factory=list)
    synthetic: bool = False
    """Whether `forge` made the forgeries, or their owner says that a program did."""
    public_set: str | None = None
    """The name of the public set whose layout it was read from."""
    subject: str | None = None
    """`documents`, `photos` or `faces`, if known."""
    files: list[str] = field(default_factory=list, compare=False)
    """The lists that it was read from, which no command may replace."""

    def __post_init__(self) -> None:
        if len({sample.id for sample in self.samples}) < len(self.samples):
            repeated = Counter(sample.id for sample in self.samples).most_common(1)[0][0]
            raise UserError(f"{self.name}: '{repeated}' is listed twice; remove one, or give each an id")

    @classmethod
    def collect(cls, name: str, entries: Iterable[Sample | Problem], synthetic: bool = False) -> "Manifest":
        samples: list[Sample] = []
        problems: list[Problem] = []
        for entry in entries:
            if isinstance(entry, Sample):
                samples.append(entry)
            else:
                problems.append(entry)
        return cls(name, samples, problems, synthetic)

    def entries(self) -> list[Sample | Problem]:
        return [*self.samples, *self.problems]

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def splits(self) -> list[str]:
        present = {sample.split for sample in self.samples}
        return [split for split in SPLITS if split in present]

    def select(self, split: str) -> "Manifest":
        """One split, or `all`."""
        if split == "all":
            return self
        if split not in self.splits:
            raise unknown(f"split of {self.name}", split, [*self.splits, "all"])
        elsewhere = {sample.id for sample in self.samples if sample.split != split}
        return replace(
            self,
            samples=[sample for sample in self.samples if sample.split == split],
            problems=[problem for problem in self.problems if problem.id not in elsewhere],
        )

    def fingerprint(self) -> str:
        """Depends on ids, labels and the content of images and masks; not on paths or order."""
        contents = content_digests(self.samples)
        return fingerprint((sample.id, sample.forged, contents[sample.id]) for sample in self.samples)

    def serialise(self, path: PathLike) -> str:
        """JSON lines, with paths relative to the file that they are for."""
        folder = Path(path).resolve().parent
        defaults = {item.name: item.default for item in fields(Sample)}

        @functools.cache
        def from_folder(parent: str) -> str:
            with suppress(ValueError):  # no relative path leads to another Windows drive
                parent = os.path.relpath(parent, folder)
            return os.path.join(parent, "").replace(os.sep, "/").removeprefix("./")

        def line(sample: Sample) -> str:
            row = {key: value for key in defaults if (value := getattr(sample, key)) != defaults[key]}
            row["label"] = int(row.pop("forged"))
            for key in row.keys() & PATH_FIELDS:
                parent, name = os.path.split(os.path.abspath(row[key]))
                row[key] = from_folder(parent) + name
            return json.dumps(row) + "\n"

        rows = "".join(map(line, self.samples))
        header = {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "synthetic": self.synthetic,
            **({"subject": self.subject} if self.subject else {}),
            "fingerprints": {split: self.select(split).fingerprint() for split in self.splits or ["all"]},
            "problems": [asdict(problem) for problem in self.problems],
            "rows": digest(rows.encode()),
        }
        return f"{json.dumps(header)}\n{rows}"

    def save(self, path: PathLike) -> None:
        write_file(path, self.serialise(path))


def is_unedited(path: Path) -> bool:
    """Whether the file is a manifest as we wrote it. The first release's hold no digest of their rows."""
    first, _, rows = read_bytes(path).partition(b"\n")
    header = json.loads(first)
    return isinstance(header, dict) and header["format"] == FORMAT and header.get("rows") in (None, digest(rows))
