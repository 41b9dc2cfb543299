"""Files to pages."""

import os
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..common.errors import FileError, UserError
from ..common.files import IMAGE_SUFFIXES, PathLike, all_files, describe, read_bytes
from .decoding import MAX_PAGES, decode_image, opened, page_frames, page_of, starts_like_image
from .jpeg import with_end_marker
from .page import Origin, Page

_HEAD = 1024


def is_pdf(data: bytes) -> bool:
    """Viewers look for the header in the first kilobyte, since servers and mail programs put bytes before it."""
    return b"%PDF-" in data[:_HEAD] and not starts_like_image(data[:_HEAD]) and not data.startswith(b"PK\x03\x04")


def sort_files(path: PathLike) -> tuple[list[Path], dict[Path, str]]:
    """The files under a path that are images or PDFs by name or by content, and the reason for each other one."""
    if not os.path.isdir(path):
        return [Path(path)], {}
    errors: list[OSError] = []
    reasons = {file: _why_passed_over(file) for file in all_files(path, errors.append)}
    reasons |= {Path(error.filename): describe(error) for error in errors}
    return [file for file, why in reasons.items() if not why], {file: why for file, why in reasons.items() if why}


def _why_passed_over(file: Path) -> str | None:
    try:
        if not stat.S_ISREG(file.stat().st_mode):  # reading a pipe would wait for ever
            return "not a regular file"
        if file.suffix.lower() in IMAGE_SUFFIXES:
            return None
        with file.open("rb") as stream:
            head = stream.read(_HEAD)
    except OSError as error:
        return None if file.suffix.lower() in IMAGE_SUFFIXES else describe(error)
    return None if starts_like_image(head) or is_pdf(head) else "not an image or a PDF; save it as one to have it read"


class Document:
    """The pages of one file, each decoded when asked for."""

    def __init__(self, locator: PathLike, data: bytes | None = None) -> None:
        self.name = os.fspath(locator)
        self.data = read_bytes(locator) if data is None else data
        if is_pdf(self.data):
            from . import pdf

            self._length = pdf.count_pages(self.data, self.name)
        else:
            with opened(self.data, self.name) as image:
                self._length = len(page_frames(image))
        if self._length > MAX_PAGES:
            raise FileError(self.name, f"more than the limit of {MAX_PAGES} pages; split it")

    def __len__(self) -> int:
        return self._length

    def page(self, number: int | None = None) -> Page:
        """Pages count from 1. Without a number the file must have just one."""
        if number is None and len(self) > 1:
            raise FileError(self.name, f"has {len(self)} pages; say which one with `page`")
        index = 0 if number is None else number - 1
        if not 0 <= index < len(self):
            raise FileError(self.name, f"has no page {number}; its pages are 1 to {len(self)}")
        if is_pdf(self.data):
            from . import pdf

            return pdf.read_page(self.data, self.name, index)
        page = decode_image(with_end_marker(self.data, self.name), self.name, index)
        return replace(page, origin=Origin(self.data, index + 1))


def read_page(locator: PathLike, page: int | None = None) -> Page:
    return Document(locator).page(page)


def as_page(image: PathLike | Page | np.ndarray | Image.Image, page: int | None = None) -> Page:
    """A file, a Pillow image, or (H, W, 3) RGB or (H, W) grey uint8 pixels."""
    if isinstance(image, Page):
        return image
    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or not image.size or image.shape[2:] not in ((), (3,)) or image.ndim < 2:
            raise UserError(f"an image array must be uint8, (H, W, 3) or (H, W); got {image.dtype} {image.shape}")
        image = Image.fromarray(image)
    if isinstance(image, Image.Image):
        return page_of(image, "the image")
    return read_page(image, page)
