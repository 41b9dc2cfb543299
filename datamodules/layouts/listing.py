"""Every file under a data set's folder, and what became of each."""

import bisect
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..common.errors import FileError
from ..common.files import IMAGE_SUFFIXES, LEDGER, all_files, container, describe
from ..common.outputs import written_by
from ..manifests.choices import Choices
from ..manifests.labels import split_in
from ..manifests.samples import Problem, Sample

FORGE_LEDGER = f"{LEDGER}forge"
_PAPERWORK = re.compile(r"(readme|licen[cs]e|citation)\b.*|.*\.cache", re.IGNORECASE)
_BY_PRODUCTS = re.compile(
    r"(preview|overlay|thumb(nail)?|edge|edge.?mask|pred(iction)?|heatmap|vis(uali[sz]ation)?|result|out(put)?)s?"
    r"|segmentation(object|(class|object)(png|visualization))",
    re.IGNORECASE,
)
_OURS = re.compile(rb'\{"format": "forgeryzoo-|\{\s*"images": \d+,\s*"findings"')
FEW = 3
"""So many images without a label are strays. More are a part of the set, and stop the run."""


def _refuse_locked(error: OSError) -> None:
    if os.path.basename(error.filename) != "lost+found":
        raise FileError(error.filename, describe(error)) from error


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def head(path: Path, size: int = 1 << 16) -> bytes:
    """Nothing, of a link that leads nowhere or of a pipe."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _assigns_splits(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    return bool(split_in([path.stem]) or re.search(rb"(?i)\b(split|subset)\b", head(path).partition(b"\n")[0]))


class Listing:
    """Less what the user says to ignore, and what our own commands wrote there."""

    def __init__(self, root: Path, choices: Choices) -> None:
        self.root, self.choices = root, choices
        self.used: set[str] = set()
        self._keep([path for path in all_files(root, _refuse_locked) if not self._is_ignored(path)])
        parents = map(Path, {os.path.dirname(name) for name in self._names})
        folders = {above for parent in parents for above in (parent, *parent.parents) if above.is_relative_to(root)}
        outputs, forged = set(), set()
        for ledger in (ledger for folder in folders for ledger in folder.glob(f"{LEDGER}*")):
            if ledger.name != FORGE_LEDGER:
                outputs |= written_by(ledger.name.removeprefix(LEDGER), self.below(ledger.parent))
            elif ledger.parent != root:
                forged.update(self.below(ledger.parent))
        # A forged set is the data if it is all there is, and a by-product if it lies among the user's own pictures.
        if forged and any(is_image(path) and path not in forged and path not in outputs for path in self._files):
            outputs |= forged
        if outputs:
            self._keep([path for path in self._files if path not in outputs])

    def _keep(self, files: list[Path]) -> None:
        self._files = sorted(files, key=str)
        self._names = list(map(str, self._files))

    def _is_ignored(self, path: Path) -> bool:
        if self.choices.ignore:
            parts = path.parts[len(self.root.parts) :]
            if any(self.choices.ignores(n) for at, part in enumerate(parts, 1) for n in (part, "/".join(parts[:at]))):
                return True
        return bool(_PAPERWORK.fullmatch(path.name)) and not is_image(path)

    def below(self, folder: Path) -> list[Path]:
        start = os.path.join(folder, "")
        end = start[:-1] + chr(ord(os.sep) + 1)
        return self._files[bisect.bisect(self._names, start) : bisect.bisect(self._names, end)]

    def use(self, files: Iterable[Path | str]) -> None:
        self.used.update(map(str, files))

    def use_samples(self, samples: Iterable[Sample]) -> None:
        self.use(os.path.normpath(container(path)) for s in samples for path in (s.image, s.mask, s.context) if path)

    def unused(self) -> list[Path]:
        left = (path for name, path in zip(self._names, self._files, strict=True) if name not in self.used)
        return [p for p in left if p.suffix not in (".json", ".jsonl") or not _OURS.match(head(p, 64))]

    def left_out(self, files: Iterable[Path], strict: bool) -> Iterator[Problem]:
        """Name files that were not used. With `strict`, those that may be samples or splits stop the run."""
        direct = set(map(Path, {os.path.dirname(name) for name in self.used}))
        busy = {self.root, *direct, *(above for folder in direct for above in folder.parents)}

        @functools.cache
        def place(folder: Path) -> Path:
            return folder if folder in busy or folder.parent in busy else place(folder.parent)

        places = defaultdict(list)
        for path in files:
            places[place(path.parent)].append(path)
        for folder, paths in places.items():
            name, images = folder.relative_to(self.root).as_posix(), list(filter(is_image, paths))
            if strict and not _BY_PRODUCTS.fullmatch(folder.name):
                self._refuse_samples(folder, images, folder in busy)
            if strict and (table := next(filter(_assigns_splits, paths[:100]), None)):
                raise FileError(table, f"seems to assign splits; give it as the data, or add @ignore={table.name}")
            if folder in busy and len(paths) <= FEW:
                for path in paths:
                    yield Problem.left_out(path.relative_to(self.root).as_posix(), "it is no part of the layout")
            else:
                example = (images or paths)[0].relative_to(folder).as_posix()
                yield Problem.left_out(f"{name}/", f"{len(paths)} file(s) outside the layout, such as {example}")

    def _refuse_samples(self, folder: Path, images: list[Path], partly_used: bool) -> None:
        if images and not partly_used:
            name = folder.name
            settle = f"add @forged={name}, @authentic={name} or @ignore={name} to the data's name"
            raise FileError(folder, f"holds {len(images)} image(s) with no label that we can read; {settle}")
        if len(images) > FEW:
            settle = f"move them into authentic/ or forged/, or add @ignore={images[0].name}+... to the data's name"
            raise FileError(folder, f"holds {len(images)} images with no label that we can read; {settle}")
