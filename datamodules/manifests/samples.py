"""A sample names files and labels; an example is a sample loaded."""

from dataclasses import dataclass

import numpy as np

from ..common.errors import FileError
from ..images.masks import Polygon, align_mask, draw_mask, read_mask
from ..images.page import Page
from ..images.reading import read_page

SPLITS = ("train", "val", "test")


@dataclass(slots=True)
class Sample:
    id: str
    image: str
    forged: bool
    mask: str | None = None
    """None on a forged sample without polygons means "forged, mask unknown"."""
    group: str = ""
    """Shared by a source image and all its edits. Defaults to the id."""
    split: str | None = None
    kind: str | None = None
    """How it was forged."""
    source: str | None = None
    """The collection that the picture came from."""
    origin: str | None = None
    """Content hash of the file that it was made from."""
    page: int | None = None
    mask_rule: str = "bright"
    polygons: list[Polygon] | None = None
    qualities: list[int] | None = None
    """JPEG qualities that the set's own protocol prescribes for this image."""
    context: str | None = None
    """A mask of the objects that do not fit the scene."""
    pair: str | None = None
    """Shared by a forgery and its twin: the authentic image that differs from it only by the edit."""

    def __post_init__(self) -> None:
        self.group = self.group or self.id

    @property
    def localised(self) -> bool:
        """Whether the truth is known per pixel."""
        return not self.forged or self.mask is not None or bool(self.polygons)


@dataclass(frozen=True)
class Problem:
    """Something wrong with a sample and what was done about it. Holds no local path."""

    id: str
    message: str
    skipped: bool = False

    @classmethod
    def unreadable(cls, sample: Sample, error: FileError) -> "Problem":
        return cls(sample.id, error.reason if error.path == sample.image else f"its mask: {error.reason}", True)

    def __str__(self) -> str:
        return f"{'skipped' if self.skipped else 'note on'} {self.id}: {self.message}"


@dataclass(frozen=True, eq=False)
class Example:
    page: Page
    forged: bool
    mask: np.ndarray | None
    """(H, W) bool at the page's size; None for "forged, mask unknown"."""
    note: str = ""
    kind: str | None = None

    @classmethod
    def authentic(cls, page: Page) -> "Example":
        return cls(page, False, np.zeros(page.shape, bool))


def load_example(sample: Sample) -> Example:
    page = read_page(sample.image, sample.page)
    mask, note = None, ""
    if sample.mask is not None:
        mask = read_mask(sample.mask, sample.mask_rule)
    elif sample.polygons:
        mask = draw_mask(sample.polygons, page.shape)
    if not sample.forged:
        if mask is not None and mask.any():
            raise FileError(sample.image, "labelled authentic, but its mask marks pixels; correct one of them")
        return Example.authentic(page)
    if mask is not None:
        mask, note = align_mask(mask, page.shape, page.orientation)
    if mask is not None and not mask.any():
        mask, note = None, "labelled forged, but the mask is empty; counted as forged with no mask"
    return Example(page, True, mask, note, sample.kind)
