"""Forging a whole collection into a folder."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from ..common.errors import FileError, UserError, choose, unknown
from ..common.files import PathLike, write_file
from ..common.hashing import content_hashes
from ..common.progress import log, tracked_map
from ..curation.groups import group_by_pattern
from ..images.jpeg import encode
from ..images.reading import read_page
from ..layouts import open_pictures
from ..manifests.manifest import Manifest
from ..manifests.samples import Example, Problem, Sample
from .documents.editing import DocumentForger
from .documents.render import render_page
from .draft import Draft
from .faces import FaceForger
from .forger import Forger
from .photos.editing import PhotoForger

FORGERS: dict[str, Forger] = {"documents": DocumentForger(), "photos": PhotoForger(), "faces": FaceForger()}


def _render_sources(count: int, out: Path, seed: int) -> Path:
    def write(number: int) -> None:
        pixels = render_page(np.random.default_rng([seed, number]))
        write_file(out / "sources" / f"page{number:04d}.png", encode(pixels, None))

    list(tracked_map(write, range(count), "Rendering"))
    return out / "sources"


class _Job:
    def __init__(
        self, sources: list[Sample], out: Path, forger: Forger, edits: Sequence[str], variants: int, seed: int
    ):
        self.sources, self.out, self.forger = sources, out, forger
        self.edits, self.variants, self.seed = edits, variants, seed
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

    def _write(self, source: Sample, pair: str, example: Example) -> Sample:
        name, page = f"{pair}-{'forged' if example.forged else 'authentic'}", example.page
        image, mask = f"images/{name}.{'jpg' if page.jpeg else 'png'}", self.out / "masks" / f"{name}.png"
        assert example.mask is not None
        write_file(self.out / image, page.jpeg or encode(page.pixels, None))
        write_file(mask, encode(example.mask, None))
        made = Sample(image, str(self.out / image), example.forged, str(mask), source.group, source.split, example.kind)
        return replace(made, source=source.source, origin=source.origin or self.hashes[source.image], pair=pair)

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
            for attempt in range(len(self.edits) + 2):  # edits take turns, so they come in equal numbers
                kind = self.edits[(turn + attempt) % len(self.edits)]
                if forged := draft.forged(partial(self._donor, source, rng, original), kind):
                    pair = f"{number:05d}-{label}-{variant}"
                    entries += [self._write(source, pair, example) for example in (forged, draft.authentic())]
                    break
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
        if edit not in forger.all_edits:
            raise unknown(f"edit for {kind}", edit, forger.all_edits)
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
    job = _Job(sources.samples, out, forger, edits or (forger.quick_edits if quick else forger.edits), variants, seed)
    batches = tracked_map(job, range(len(sources)), "Forging")
    name = f"{'rendered' if rendered else sources.name}-forged"
    manifest = Manifest.collect(name, (entry for batch in batches for entry in batch), synthetic=True)
    for problem in manifest.problems:
        log.warning("%s", problem)
    if not manifest.samples:
        raise FileError(opened.name, "none of its pictures could be forged")
    manifest.save(out / "manifest.jsonl")
    return manifest
