"""A decoded image, with what is known of its last compression."""

from dataclasses import dataclass, field

import numpy as np

Box = tuple[int, int, int, int]
"""Left, top, right, bottom in pixels; right and bottom are exclusive."""

# EXIF orientation -> (flip rows, flip columns, transpose), applied in that order.
_TURNS = {
    2: (False, True, False),
    3: (True, True, False),
    4: (True, False, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}
_NO_TURN = (False, False, False)


def upright(array: np.ndarray, orientation: int) -> np.ndarray:
    """Turn an (H, W, ...) array from the stored orientation to the one a viewer shows."""
    flip_rows, flip_columns, transpose = _TURNS.get(orientation, _NO_TURN)
    array = array[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
    return np.ascontiguousarray(array.swapaxes(0, 1) if transpose else array)


def cut(array: np.ndarray, box: Box, fill: int = 0) -> np.ndarray:
    """The part of an (H, W, ...) array in `box`: a view, or a copy with `fill` where the box sticks out."""
    left, top, right, bottom = box
    inside = array[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if inside.shape[:2] == (bottom - top, right - left):
        return inside
    padded = np.full((bottom - top, right - left, *array.shape[2:]), fill, array.dtype)
    row, column = max(-top, 0), max(-left, 0)
    padded[row : row + inside.shape[0], column : column + inside.shape[1]] = inside
    return padded


@dataclass(frozen=True, eq=False)
class Origin:
    """The file that a page was read from."""

    data: bytes = field(repr=False)
    number: int = 1
    to_pixels: np.ndarray | None = None
    """For a PDF, the (3, 3) matrix that takes (x, y, 1) in the page's own space to (column, row, 1)."""
    born_digital: bool = False


@dataclass(frozen=True, eq=False)
class Page:
    """Pixels, table and block grid are all upright and all from the same compression."""

    pixels: np.ndarray
    """(H, W, 3) uint8 RGB."""
    table: np.ndarray | None = None
    """The (8, 8) luma quantization table; None unless the pixels come straight from a JPEG."""
    grid: tuple[int, int] = (0, 0)
    """Row and column, 0 to 7, at which a whole JPEG block starts."""
    jpeg: bytes | None = None
    """The stream that holds exactly this page."""
    orientation: int = 1
    """The EXIF orientation that was undone."""
    stretched: bool = False
    """Whether pixels that were not square, like those of a fax, were made so."""
    origin: Origin | None = None
    beneath: "Page | None" = None
    """The untouched scan, where a PDF draws something over it."""

    @classmethod
    def from_stored(cls, pixels: np.ndarray, orientation: int, table: np.ndarray | None, jpeg: bytes | None) -> "Page":
        flip_rows, flip_columns, transpose = _TURNS.get(orientation, _NO_TURN)
        grid = (0, 0)
        if table is not None:
            # Flipping moves the partial blocks from the far edge to the near one.
            grid = (pixels.shape[0] % 8 * flip_rows, pixels.shape[1] % 8 * flip_columns)
            if transpose:
                table, grid = table.T.copy(), (grid[1], grid[0])
        return cls(upright(pixels, orientation), table, grid, jpeg, orientation)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def from_pdf(self) -> bool:
        return self.origin is not None and self.origin.to_pixels is not None

    @property
    def born_digital(self) -> bool:
        """Whether it is a PDF page that is no scan. Its pixels were rendered here, so they hold no evidence."""
        return self.origin is not None and self.origin.born_digital

    @property
    def bare(self) -> "Page":
        """The page without what a PDF draws over its scan."""
        return self.beneath or self

    def crop(self, box: Box) -> "Page":
        """What lies outside the page is white."""
        grid = (self.grid[0] - box[1]) % 8, (self.grid[1] - box[0]) % 8
        return Page(cut(self.pixels, box, 255), self.table, grid if self.table is not None else (0, 0))


def table_of(page: Page) -> np.ndarray:
    """A page that is no JPEG counts as quantized in steps of one."""
    return np.ones((8, 8), np.int32) if page.table is None else page.table


def on_grid(box: Box, page: Page) -> Box:
    """Move a box up and left to the nearest start of a JPEG block."""
    left, top, right, bottom = box
    up, back = (top - page.grid[0]) % 8, (left - page.grid[1]) % 8
    return left - back, top - up, right - back, bottom - up
