"""Two places of one picture that are too alike."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...datamodules.images.page import Box


@dataclass(frozen=True, eq=False)
class Patch:
    """An area of the page, as a mask with the place of its corner."""

    left: int
    top: int
    mask: np.ndarray

    @classmethod
    def around(cls, mask: np.ndarray, left: int = 0, top: int = 0) -> "Patch":
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        return cls(left + x, top + y, mask[y : y + height, x : x + width].copy())

    @property
    def box(self) -> Box:
        return self.left, self.top, self.left + self.mask.shape[1], self.top + self.mask.shape[0]

    @property
    def window(self) -> tuple[slice, slice]:
        left, top, right, bottom = self.box
        return np.s_[top:bottom, left:right]

    def holds(self, x: int, y: int) -> bool:
        left, top, right, bottom = self.box
        return left <= x < right and top <= y < bottom and bool(self.mask[y - top, x - left])


@dataclass(frozen=True, eq=False)
class Pair:
    one: Patch
    other: Patch
    transform: np.ndarray
    """(2, 3), from a point (x, y) of the one to its twin in the other."""
    strength: float
    """The evidence, as a multiple of what chance reaches on authentic pictures."""
    directed: bool = False
    """Whether `one` is known to be the copy, and `other` its source."""

    def swapped(self) -> "Pair":
        return replace(self, one=self.other, other=self.one, transform=cv2.invertAffineTransform(self.transform))

    @property
    def change(self) -> str:
        """What was done besides moving, such as `turned and scaled`."""
        (a, b), (c, d) = self.transform[:, :2]
        mirrored, scales = a * d < b * c, np.linalg.svd(self.transform[:, :2], compute_uv=False)
        done = {
            "mirrored": mirrored,
            "turned": not mirrored and abs(np.degrees(np.arctan2(c - b, a + d))) > 1,
            "scaled": np.abs(np.log(scales)).max() > 0.03,
        }
        return " and ".join(name for name, so in done.items() if so)


@dataclass(frozen=True, eq=False)
class Match:
    """What a finder gives: the heart of a pair, before its outline is known."""

    core: Patch
    transform: np.ndarray
    """(2, 3), from a point (x, y) of the core to its twin."""
    strength: float


def twin_view(picture: np.ndarray, transform: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """What lies at the twin of each pixel of `box`, and where that is within the picture."""
    left, top, right, bottom = box
    local = np.c_[transform[:, :2], transform @ (left, top, 1)]
    corners = local @ [[0, right - left, 0, right - left], [0, 0, bottom - top, bottom - top], [1, 1, 1, 1]]
    x, y = np.clip(corners.min(1).astype(int) - 3, 0, np.subtract(picture.shape[1::-1], 1))
    far_x, far_y = np.maximum(corners.max(1).astype(int) + 4, (x + 1, y + 1))
    part, size = picture[y:far_y, x:far_x], (right - left, bottom - top)
    local[:, 2] -= x, y
    view = cv2.warpAffine(part, local, size, None, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(np.ones(part.shape[:2], np.uint8), local, size, None, cv2.WARP_INVERSE_MAP)
    return view, inside.view(bool)


def widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    left, top, right, bottom = box
    return max(left - margin, 0), max(top - margin, 0), min(right + margin, shape[1]), min(bottom + margin, shape[0])
