"""A sample names files and labels; an example is a sample loaded."""

from dataclasses import dataclass

import numpy as np

from ..common.errors import FileError
from ..images.masks import Ambiguous, Polygon, align_mask, draw_mask, read_mask
from ..images.page import Page, upright
from ..images.reading import read_page
from ..images.resizing import resize_mask
from .geometry import geometry, turn_is_hidden
from .outlines import draw_regions

SPLITS = ("train", "val", "test")
WHICH_FRAME = (
    "EXIF turns this image, and its mask fits either way up; add @frame=upright to the data's name if masks "
    "lie as a viewer shows the images, or @frame=stored if they lie as the pixels are stored"
)
LEFT_OUT = "left out: "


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
    runs: list[str] | None = None
    """Regions as COCO's compressed run-lengths."""
    canvas: tuple[int, int] | None = None
    """The height and width on which an annotation tool drew the regions. Without it, outlines name edge pixels."""
    frame: str | None = None
    """Whether the truth lies `stored` or `upright`, where its shape does not tell."""
    donor: str | None = None
    """Content hash of the file that a splice was cut from."""

    def __post_init__(self) -> None:
        self.group = self.group or self.id

    @property
    def localised(self) -> bool:
        """Whether the truth is known per pixel."""
        return not self.forged or self.mask is not None or bool(self.polygons or self.runs)


@dataclass(frozen=True)
class Problem:
    """Something wrong with a sample and what was done about it. Holds no local path."""

    id: str
    message: str
    skipped: bool = False

    @classmethod
    def unreadable(cls, sample: Sample, error: FileError) -> "Problem":
        return cls(sample.id, error.reason if error.path == sample.image else f"its mask: {error.reason}", True)

    @classmethod
    def left_out(cls, name: str, what: str) -> "Problem":
        """A file, folder or column that is no sample."""
        return cls(name, LEFT_OUT + what)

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


def drawn_regions(sample: Sample, shape: tuple[int, int], orientation: int) -> np.ndarray:
    """The sample's polygons and run-lengths, at the size that they were drawn for."""
    if sample.canvas is None:
        return draw_mask(sample.polygons or (), shape[::-1] if sample.frame == "stored" and orientation >= 5 else shape)
    try:
        return draw_regions(sample.polygons or (), sample.runs or (), sample.canvas)
    except ValueError as error:
        raise FileError(sample.image, "its run-length mask does not add up to its size; export it again") from error


def _placed(mask: np.ndarray, sample: Sample, page: Page) -> tuple[np.ndarray | None, str]:
    if turn_is_hidden(page.shape, page.orientation):
        turned = upright(mask, page.orientation)
        in_doubt = geometry(sample.mask).orientation == 1 if sample.mask else sample.canvas is not None
        if sample.frame is None and in_doubt and not np.array_equal(turned, mask):
            raise Ambiguous(sample.image, WHICH_FRAME)
        mask = turned if sample.frame == "stored" else mask
    if page.stretched and not page.from_pdf and mask.shape == geometry(sample.image).stored:
        return resize_mask(upright(mask, page.orientation), page.shape), ""
    return align_mask(mask, page.shape, page.orientation)


def load_example(sample: Sample) -> Example:
    page = read_page(sample.image, sample.page)
    mask, note = None, ""
    if sample.mask is not None:
        mask = read_mask(sample.mask, sample.mask_rule)
    elif sample.polygons or sample.runs:
        mask = drawn_regions(sample, page.shape, page.orientation)
    if not sample.forged:
        if mask is not None and mask.any():
            raise FileError(sample.image, "labelled authentic, but its mask marks pixels; correct one of them")
        return Example.authentic(page)
    if mask is not None:
        mask, note = _placed(mask, sample, page)
    if mask is not None and not mask.any():
        mask, note = None, "labelled forged, but the mask is empty; counted as forged with no mask"
    return Example(page, True, mask, note, sample.kind)
