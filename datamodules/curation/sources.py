"""Finding a forgery's authentic source, and its mask from the difference between the two."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..common.errors import FileError
from ..common.files import PathLike, find_files
from ..common.hashing import digest
from ..common.outputs import OutputFolder
from ..common.progress import log, tracked_map
from ..images.jpeg import encode
from ..manifests.manifest import Manifest
from ..manifests.samples import Example, Problem, Sample, load_example
from .duplicates import matches
from .groups import families
from .thumbnails import thumbnails

POOL = "pool/"
_LARGEST_MEAN_DIFFERENCE = 8  # grey levels; recompression at quality 50 stays below it


def _closest(forgery: Example, candidates: Sequence[Sample]) -> Sample | None:
    """The candidate that differs least outside the mask, at full resolution."""

    def difference(candidate: Sample) -> float:
        pixels = load_example(candidate).page.pixels
        if pixels.shape != forgery.page.pixels.shape:
            return np.inf
        gaps = cv2.absdiff(pixels, forgery.page.pixels)
        if forgery.mask is None:
            return float(np.median(gaps)) + 1e-3 * float(gaps.mean())
        return np.inf if forgery.mask.all() else float(gaps[~forgery.mask].mean())

    scored = [(difference(candidate), candidate) for candidate in candidates]
    gap, best = min(scored, key=lambda pair: pair[0], default=(np.inf, None))
    return best if gap < _LARGEST_MEAN_DIFFERENCE else None


def recover_sources(forgeries: Sequence[Sample], pool: Sequence[Sample]) -> dict[str, Sample]:
    """By forgery id, the sample of the pool that it was made from."""
    everything = [*forgeries, *pool]
    candidates: dict[int, list[Sample]] = {}
    for family in families(len(everything), matches(thumbnails(everything))):
        sources = [everything[index] for index in family if index >= len(forgeries)]
        candidates.update({index: sources for index in family if index < len(forgeries) and sources})

    def recover(index: int) -> Sample | None:
        try:
            return _closest(load_example(forgeries[index]), candidates[index])
        except FileError:  # reported when the groups are formed
            return None

    found = tracked_map(recover, list(candidates), "Matching sources")
    return {forgeries[index].id: source for index, source in zip(candidates, found, strict=True) if source}


def add_sources(manifest: Manifest, pool: PathLike) -> Manifest:
    """Add each source found in the folder `pool` as an authentic sample, in its forgery's group and split."""
    root = Path(pool).resolve()
    offered = [Sample(f"{POOL}{path.relative_to(root).as_posix()}", str(path), False) for path in find_files(root)]
    if not offered:
        raise FileError(pool, "holds no images")
    forgeries = [sample for sample in manifest.samples if sample.forged]
    sources = recover_sources(forgeries, offered)
    log.info("Found the source of %d of %d forgeries", len(sources), len(forgeries))
    added = {
        source.id: replace(source, group=forgery.group, split=forgery.split)
        for forgery in forgeries
        if (source := sources.get(forgery.id))
    }
    return replace(manifest, samples=[*manifest.samples, *added.values()])


def difference_mask(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where two (H, W, 3) images differ by more than saving again explains."""
    gaps = np.maximum.reduce(cv2.split(cv2.absdiff(before, after)))
    closing = np.ones((9, 9), np.uint8)  # joins the strokes of a word
    detailed = cv2.Laplacian(before[..., 1], cv2.CV_16S) != 0
    if not detailed.any() or np.mean(gaps[detailed] == 0) > 0.5:  # saved without loss
        return cv2.morphologyEx((gaps > 0).view(np.uint8), cv2.MORPH_CLOSE, closing).view(bool)
    smooth = cv2.blur(gaps.astype(np.float32), (5, 5))
    changed = (smooth > 6 + 4 * np.median(smooth[detailed])).view(np.uint8)
    changed = cv2.morphologyEx(changed, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return cv2.morphologyEx(changed, cv2.MORPH_CLOSE, closing).view(bool)


def derive_masks(samples: Sequence[Sample], output: OutputFolder) -> list[Problem]:
    """Give each forgery without a mask one, from the closest authentic image of its group."""
    authentic = defaultdict(list)
    for sample in samples:
        if not sample.forged:
            authentic[sample.group].append(sample)

    def derive(sample: Sample) -> Problem | None:
        forgery = load_example(sample)
        source = _closest(forgery, authentic[sample.group])
        mask = difference_mask(load_example(source).page.pixels, forgery.page.pixels) if source else None
        if mask is None or not mask.any():
            return Problem(sample.id, "no mask could be derived from an authentic image of the same size")
        content = encode(mask, None)
        sample.mask = str(output.write(f"{digest(ascii(sample.id).encode() + content)}.png", content))
        sample.mask_rule, sample.frame = "bright", "upright" if forgery.page.orientation > 1 else None
        return None

    unmasked = [sample for sample in samples if not sample.localised]
    return [problem for problem in tracked_map(derive, unmasked, "Deriving masks") if problem]
