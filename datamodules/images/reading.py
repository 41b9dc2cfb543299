"""Files to pages."""

import os

import numpy as np
from PIL import Image

from ..common.errors import FileError, UserError
from ..common.files import PathLike, read_bytes
from .decoding import MAX_PAGES, decode_image, opened, page_frames, page_of
from .page import Page


def is_pdf(data: bytes) -> bool:
    return data[:16].lstrip().startswith(b"%PDF-")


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
        return decode_image(self.data, self.name, index)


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
