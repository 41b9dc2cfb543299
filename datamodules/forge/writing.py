"""Forging a whole collection into a folder."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from ..cache import content_hashes
from ..errors import FileError, UserError, choose, unknown
from ..files import PathLike, write_file
from ..groups import group_by_pattern
from ..jpeg import encode
from ..layouts import open_pictures
from ..manifest import Manifest
from ..progress import log, tracked_map
from ..reading import read_page
from ..samples import Problem, Sample
from .documents import DocumentForger
from .faces import FaceForger
from .forger import Forger
from .history import History
from .on_the_fly import Draft
from .photos import PhotoForger
from .render import render_page

FORGERS: dict[str, Forger] = {"documents": DocumentForger(), "photos": PhotoForger(), "faces": FaceForger()}


def _render_sources(count: int, out: Path, seed: int) -> Path:
    def write(number: int) -> None:
        pixels = render_page(np.random.default_rng([seed, number]))
        write_file(out / "sources" / f"page{number:04d}.png", encode(pixels, None))

    list(tracked_map(write, range(count), "Rendering"))
    return out / "sources"


class _Job:
    def __init__(
        self, sources: list[Sample], out: Path, forger: Forger, kinds: Sequence[str], variants: int, seed: int
    ):
        self.sources, self.out, self.forger = sources, out, forger
        self.kinds, self.variants, self.seed = kinds, variants, seed
        self.hashes = content_hashes(source.image for source in sources)

    def _donor(self, source: Sample, rng: np.random.Generator, fallback: np.ndarray) -> np.ndarray:
        for index in rng.integers(len(self.sources), size=20):
            other = self.sources[index]
            if other.group != source.group and other.split == source.split:
                try:
                    return read_page(other.image, other.page).pixels
                except FileError:  # reported in its own turn
                    continue
        return fallback

    def _write(self, name: str, pixels: np.ndarray, mask: np.ndarray, history: History) -> tuple[str, str, str]:
        content, suffix = history.file(pixels)
        image, mask_path = self.out / "images" / f"{name}{suffix}", self.out / "masks" / f"{name}.png"
        write_file(image, content)
        write_file(mask_path, encode(mask, None))
        return f"images/{image.name}", str(image), str(mask_path)

    def __call__(self, number: int) -> list[Sample | Problem]:
        source = self.sources[number]
        try:
            original = read_page(source.image, source.page).pixels
        except FileError as error:
            return [Problem.unreadable(source, error)]
        label = re.sub(r"[^\w-]+", "_", PurePosixPath(source.id).stem)[:60]
        entries: list[Sample | Problem] = []
        for variant in range(self.variants):
            rng = np.random.default_rng([self.seed, zlib.crc32(source.id.encode(errors="replace")), variant])
            draft = Draft(self.forger, original, rng)
            turn = number * self.variants + variant
            for attempt in range(len(self.kinds) + 2):  # kinds take turns, so they come in equal numbers
                kind = self.kinds[(turn + attempt) % len(self.kinds)]
                if edit := self.forger.edit(draft.pixels, kind, rng, partial(self._donor, source, rng, original)):
                    break
            else:
                continue
            for role, (content, mask) in {"forged": edit, "authentic": (draft.pixels, np.zeros_like(edit[1]))}.items():
                sample_id, image, mask_path = self._write(
                    f"{number:05d}-{label}-{variant}-{role}", content, mask, draft.history
                )
                entries.append(
                    Sample(
                        sample_id,
                        image,
                        forged=role == "forged",
                        mask=mask_path,
                        group=source.group,
                        split=source.split,
                        kind=kind if role == "forged" else None,
                        source=source.source,
                        origin=source.origin or self.hashes[source.image],
                    )
                )
        return entries or [Problem(source.id, f"nothing to edit; it needs {self.forger.needs}", skipped=True)]


def forge_data(
    source: PathLike | Manifest,
    kind: str,
    out: PathLike,
    *,
    variants: int = 2,
    edits: Sequence[str] | None = None,
    quick: bool = False,
    group_by: str | None = None,
    seed: int = 0,
) -> Manifest:
    """Write `variants` forgeries of each authentic picture, with twins, masks and `manifest.jsonl`.

    `source` is a folder, a data set, or `render:N` for N made-up pages. `quick` leaves out the edits
    that need a download.
    """
    forger, out = choose("kind", kind, FORGERS), Path(out).resolve()
    for edit in edits or ():
        if edit not in forger.all_kinds:
            raise unknown(f"edit for {kind}", edit, forger.all_kinds)
    if out.exists() and any(out.iterdir()):
        raise FileError(out, "is not empty; choose a new folder")
    if rendered := isinstance(source, str) and re.fullmatch(r"render:(\d+)", source):
        if kind != "documents":
            raise UserError("render:N draws documents; use it with --kind documents")
        source = _render_sources(int(rendered[1]), out, seed)
    opened = open_pictures(source)
    sources = Manifest(opened.name, [replace(sample) for sample in opened.samples if not sample.forged])
    if not sources.samples:
        raise FileError(opened.name, "holds no authentic pictures")
    if group_by:
        group_by_pattern(sources.samples, group_by)
    job = _Job(sources.samples, out, forger, edits or (forger.quick_kinds if quick else forger.kinds), variants, seed)
    batches = tracked_map(job, range(len(sources)), "Forging")
    name = f"{'rendered' if rendered else sources.name}-forged"
    manifest = Manifest.collect(name, (entry for batch in batches for entry in batch), synthetic=True)
    for problem in manifest.problems:
        log.warning("%s", problem)
    if not manifest.samples:
        raise FileError(opened.name, "none of its pictures could be forged")
    manifest.save(out / "manifest.jsonl")
    return manifest
