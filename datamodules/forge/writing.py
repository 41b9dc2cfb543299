"""Forging a whole collection into a folder."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path, PurePosixPath

import numpy as np

from ..common.errors import FileError, UserError, choose, unknown
from ..common.files import LEDGER, PathLike
from ..common.hashing import content_hashes, digest
from ..common.outputs import OutputFolder
from ..common.progress import log, tracked_map
from ..curation.groups import group_by_pattern, join_groups, same_content, same_key
from ..curation.identities import identity_links
from ..images.jpeg import encode
from ..images.reading import read_page
from ..layouts import open_pictures
from ..manifests.choices import Choices
from ..manifests.lists import read_list
from ..manifests.manifest import Manifest, content_digests
from ..manifests.samples import Example, Problem, Sample
from .documents.composing import compose_page
from .documents.editing import DocumentForger
from .documents.render import render_page
from .draft import Draft
from .faces import FaceForger
from .forger import Forger
from .photos.editing import PhotoForger

FORGERS: dict[str, Forger] = {"documents": DocumentForger(), "photos": PhotoForger(), "faces": FaceForger()}
_MANIFEST, _CALL, _PROGRESS = "manifest.jsonl", ".forge-call", ".forge-progress"


def _begin(out: Path, call: object, overwrite: bool) -> OutputFolder:
    """Clear away any other call's files, so that all that is left may be kept."""
    output = OutputFolder(out, "forge")
    if out.exists() and any(out.iterdir()) and not (out / f"{LEDGER}forge").exists():
        raise FileError(out, "is not empty; choose a new folder")
    output.check(_MANIFEST, _CALL)
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    stamp = digest(json.dumps(call).encode() + code)
    if not output.owns(_CALL) or (out / _CALL).read_text() != stamp:
        if output.owns(_MANIFEST) and not overwrite:
            raise FileError(out, "holds a set forged in another way; choose a new folder, or pass --overwrite")
        for name in (_MANIFEST, _PROGRESS, _CALL):
            (out / name).unlink(missing_ok=True)
        if (out / f"{LEDGER}forge").exists():
            output.finish()
    output.write(_CALL, stamp)
    return output


def _made_up_sources(
    draw: Callable[[np.random.Generator], np.ndarray], count: int, output: OutputFolder, seed: int
) -> list[Sample]:
    def write(number: int) -> Sample:
        name = f"page{number:04d}.png"
        if not output.keep(f"sources/{name}"):
            output.write(f"sources/{name}", encode(draw(np.random.default_rng([seed, number])), None))
        return Sample(name, str(output.folder / "sources" / name), False)

    return list(tracked_map(write, range(count), "Rendering"))


def _authentic_sources(opened: Manifest, group_by: str | None) -> list[Sample]:
    sources = [replace(sample) for sample in opened.samples if not sample.forged]
    if not sources:
        raise FileError(opened.name, "holds no authentic pictures")
    links = [*same_key(s.group for s in sources), *same_content(sources, content_hashes(s.image for s in sources))]
    if group_by:
        group_by_pattern(sources, group_by)
        links += same_key(source.group for source in sources)
    elif not opened.splits and not opened.public_set:
        links += identity_links(sources, links)
    join_groups(sources, links)
    return sources


def _donors(sources: Sequence[Sample], seed: int) -> dict[str, list[Sample]]:
    """By id, the pictures of one partner group. A splice ties the two together, and more would tie up the set."""
    splits: dict[str | None, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for source in sources:
        splits[source.split][source.group].append(source)
    donors = {}
    for groups in splits.values():
        names = sorted(groups, key=lambda group: digest(f"{seed} {group!a}".encode()))
        for place, name in enumerate(names):
            for source in groups[name]:
                donors[source.id] = groups[names[place ^ 1 if place ^ 1 < len(names) else place - 1]]
    return donors


class _Job:
    def __init__(
        self,
        sources: list[Sample],
        output: OutputFolder,
        forger: Forger,
        edits: Sequence[str],
        variants: int,
        seed: int,
    ):
        self.sources, self.output, self.forger = sources, output, forger
        self.edits, self.variants, self.seed = edits, variants, seed
        self.hashes, self.donors = content_hashes(source.image for source in sources), _donors(sources, seed)

    def _origin(self, source: Sample) -> str:
        return source.origin or self.hashes[source.image]

    def _write(self, source: Sample, pair: str, example: Example, donor: str | None = None) -> Sample:
        name, page = f"{pair}-{'forged' if example.forged else 'authentic'}", example.page
        image, mask = f"images/{name}.{'jpg' if page.jpeg else 'png'}", f"masks/{name}.png"
        assert example.mask is not None
        self.output.write(image, page.jpeg or encode(page.pixels, None))
        self.output.write(mask, encode(example.mask, None))
        made = Sample(image, image, example.forged, mask, source.group, source.split, example.kind, source.source)
        return replace(made, origin=self._origin(source), pair=pair, donor=donor)

    def _variant(self, number: int, variant: int, original: np.ndarray) -> list[Sample]:
        source, lent = self.sources[number], []
        rng = np.random.default_rng([self.seed, zlib.crc32(source.id.encode(errors="replace")), variant])
        draft, turn = Draft(self.forger, original, rng), number * self.variants + variant
        lender = self.donors[source.id][turn % len(self.donors[source.id])]

        @cache
        def donor() -> np.ndarray:
            with suppress(FileError):  # reported in its own turn
                pixels = read_page(lender.image, lender.page).pixels
                lent.append(self._origin(lender))
                return pixels
            return original

        for attempt in range(len(self.edits) + 2):  # edits take turns, so they come in equal numbers
            if forged := draft.forged(donor, self.edits[(turn + attempt) % len(self.edits)]):
                label = re.sub(r"[^\w-]+", "_", PurePosixPath(source.id).stem)[:60]
                pair = f"{number:05d}-{label}-{variant}"
                return [self._write(source, pair, forged, *lent), self._write(source, pair, draft.authentic())]
        return []

    def _forge(self, number: int) -> Sequence[Sample | Problem]:
        source = self.sources[number]
        try:
            original = read_page(source.image, source.page).pixels
        except FileError as error:
            return [Problem.unreadable(source, error)]
        made = [sample for variant in range(self.variants) for sample in self._variant(number, variant, original)]
        return made or [Problem(source.id, f"nothing to edit; it needs {self.forger.needs}", skipped=True)]

    def _earlier(self) -> dict[int, Sequence[Sample | Problem]]:
        """What a run that was cut short had finished, as far as its files are unchanged."""
        done: dict[int, Sequence[Sample | Problem]] = {}
        progress = self.output.folder / _PROGRESS
        for line in progress.read_bytes().splitlines() if progress.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                number, rows = json.loads(line)
                if all(self.output.keep(row[key]) for row in rows for key in ("image", "mask")):
                    done[number] = [Sample(**row) for row in rows]
        return done

    def run(self) -> Iterator[Sample | Problem]:
        folder, done = self.output.folder, self._earlier()
        todo = [number for number in range(len(self.sources)) if number not in done]
        for number, entries in zip(todo, tracked_map(self._forge, todo, "Forging"), strict=True):
            done[number] = entries
            if isinstance(entries[0], Sample):
                with (folder / _PROGRESS).open("a") as progress:
                    progress.write("\n" + json.dumps([number, list(map(asdict, entries))]))
        for entry in (entry for number in sorted(done) for entry in done[number]):
            if isinstance(entry, Sample):
                entry = replace(entry, image=str(folder / entry.image), mask=str(folder / str(entry.mask)))
            yield entry


def _finished(output: OutputFolder) -> Manifest | None:
    if not output.keep(_MANIFEST):
        return None
    manifest = read_list(output.folder / _MANIFEST, Choices())
    files = (Path(str(file)) for sample in manifest.samples for file in (sample.image, sample.mask))
    return manifest if all(output.keep(file.relative_to(output.folder)) for file in files) else None


def forge_data(
    source: PathLike | Manifest,
    kind: str,
    out: PathLike,
    *,
    variants: int = 2,
    edits: Sequence[str] | None = None,
    assets: PathLike | None = None,
    quick: bool = False,
    group_by: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Manifest:
    """Write `variants` forgeries of each authentic picture, with twins, masks and `manifest.jsonl`.

    `source` is a folder, a data set, or `render:N` or `compose:N` for N made-up pages. `assets` is a folder of fonts
    or cut-out objects. `quick` leaves out the edits that need a download. The same call resumes a run that was cut
    short. `overwrite` replaces the finished set of another call.
    """
    forger, out = choose("kind", kind, FORGERS).with_assets(assets), Path(out).resolve()
    for edit in edits or ():
        if edit not in forger.all_edits:
            raise unknown(f"edit for {kind}", edit, forger.all_edits)
    settings = [kind, variants, edits, quick, seed, group_by, sorted(content_hashes(map(str, forger.assets)).values())]
    if made_up := isinstance(source, str) and re.fullmatch(r"(render|compose):(\d+)", source):
        if kind != "documents":
            raise UserError(f"{source} draws documents; use it with --kind documents")
        output = _begin(out, [source, *settings], overwrite)
        composed = "composed", partial(compose_page, fonts=forger.assets)
        name, draw = composed if made_up[1] == "compose" else ("rendered", render_page)
        opened = Manifest(name, _made_up_sources(draw, int(made_up[2]), output, seed))
        sources = _authentic_sources(opened, group_by)
    else:
        sources = _authentic_sources(opened := open_pictures(source), group_by)
        if any(Path(sample.image).is_relative_to(out) for sample in sources):
            raise FileError(out, "is not empty, and holds the pictures to forge; choose a new folder")
        described = [content_digests(sources), [(sample.group, sample.split) for sample in sources]]
        output = _begin(out, [*described, *settings], overwrite)
    if (manifest := _finished(output)) is None:
        job = _Job(sources, output, forger, edits or (forger.quick_edits if quick else forger.edits), variants, seed)
        manifest = replace(Manifest.collect(f"{opened.name}-forged", job.run(), synthetic=True), subject=kind)
    for problem in (*opened.problems, *manifest.problems):
        log.warning("%s", problem)
    if not manifest.samples:
        raise FileError(opened.name, "none of its pictures could be forged")
    manifest.files = [str(output.write(_MANIFEST, manifest.serialise(out / _MANIFEST)))]
    (out / _PROGRESS).unlink(missing_ok=True)
    output.finish()
    return manifest
