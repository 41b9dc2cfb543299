"""What only a set's masks together can tell: which colour is forged, and which way up they lie."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..common.errors import FileError
from ..common.hashing import file_facts
from ..images.masks import Ambiguous, background_of, binarise, lies_as_stored, read_levels, read_mask
from .geometry import Geometry, geometries, turn_is_hidden
from .samples import WHICH_FRAME, Problem, Sample

_HEADERS_SURVEYED = 500


def _spread[T](items: Sequence[T], count: int) -> Sequence[T]:
    return items[:: len(items) // count | 1]  # an odd step, as labels often alternate


def _look(path: str) -> bytes:
    levels = read_levels(path)
    mask = binarise(levels, "bright", path)
    if mask.all() or not mask.any():
        return b"blank"
    if background_of(levels) == (255, 255, 255):
        return b"on white"
    rim = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return b"inverted" if np.count_nonzero(mask) > mask.size / 2 and rim.mean() > 0.75 else b"plain"


def rule_of(masks: Sequence[str]) -> str:
    """The rule for masks whose owner names none. Masks that look inverted are refused."""
    for count in (16, 400):
        looks = file_facts("look of a mask", _spread(sorted(masks), count), _look, "Reading masks")
        if doubt := next((look for look in looks.values() if isinstance(look, Ambiguous)), None):
            raise doubt
        seen = Counter(look for look in looks.values() if isinstance(look, bytes) and look != b"blank")
        if seen.total() >= 6 or len(looks) == len(masks):
            break
    if seen[b"inverted"] > seen.total() / 2:
        example = next(path for path, look in looks.items() if look == b"inverted")
        raise Ambiguous(
            example,
            "the masks are white around a dark region; add @mask_rule=dark to the data's name if black is forged, "
            "or @mask_rule=bright if white is",
        )
    return "dark" if seen and seen[b"on white"] == seen.total() else "bright"  # so that a white mask is empty


def label_by_masks(samples: Sequence[Sample]) -> Iterator[Sample | Problem]:
    """An empty mask means authentic."""
    for rule in sorted({sample.mask_rule for sample in samples}):

        def marks_pixels(mask: str, rule: str = rule) -> bytes:
            return bytes([bool(read_mask(mask, rule).any())])

        ruled = [sample for sample in samples if sample.mask_rule == rule]
        facts = file_facts(f"marks pixels {rule}", (str(s.mask) for s in ruled), marks_pixels, "Reading masks")
        for sample in ruled:
            fact = facts[str(sample.mask)]
            if isinstance(fact, Ambiguous):
                raise fact
            if isinstance(fact, FileError):
                yield Problem.unreadable(sample, fact)
            else:
                sample.forged = fact == b"\x01"
                yield sample


def _turned(samples: Sequence[Sample]) -> list[tuple[Sample, Geometry, tuple[int, int] | None]]:
    """The images that EXIF turns, with the shape of their truth. A mask with a turn of its own is settled."""
    images = geometries(sample.image for sample in samples)
    turned = [(s, image) for s in samples if isinstance(image := images[s.image], Geometry) and image.orientation > 1]
    masks = {at: m for at, m in geometries(s.mask for s, _ in turned if s.mask).items() if isinstance(m, Geometry)}
    return [
        (s, image, masks[s.mask].stored if s.mask else s.canvas)
        for s, image in turned
        if not s.mask or (s.mask in masks and masks[s.mask].orientation == 1)
    ]


def settle_frames(samples: Sequence[Sample], chosen: str | None, default: str | None) -> None:
    """Give a `frame` to the samples whose truth would fit the image either way up. Quarter turns show the habit."""
    unsettled = [s for s in samples if s.forged and s.frame is None and (s.mask or s.canvas or (chosen and s.polygons))]
    photos = [sample for sample in unsettled if sample.image.lower().endswith((".jpg", ".jpeg"))]
    surveyed = () if chosen else _turned(_spread(photos, _HEADERS_SURVEYED))
    if not chosen and not any(turn_is_hidden(image.stored, image.orientation) for _, image, _ in surveyed):
        return
    doubtful, habits = [], set()
    for sample, image, shape in _turned(unsettled):
        if shape is None or turn_is_hidden(image.stored, image.orientation):
            doubtful.append(sample)
        else:
            habits.add("stored" if lies_as_stored(shape, image.upright, image.orientation) else "upright")
    for sample in doubtful:
        sample.frame = chosen or (min(habits) if len(habits) == 1 else default)
        if sample.frame is None:
            raise Ambiguous(sample.image, WHICH_FRAME)
