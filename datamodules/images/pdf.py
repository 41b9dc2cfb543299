"""PDF pages: a scan's embedded JPEG is used as it is, and any other page is rendered."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ..common.errors import FileError
from .decoding import MAX_PIXELS, TOO_MANY_PIXELS, decode_image
from .page import Page

RENDER_DPI = 200
_lock = threading.Lock()  # PDFium is not thread-safe, even across documents

# Signs of the matrix (a, b, c, d) that places an image on the displayed page -> EXIF orientation.
_ORIENTATIONS = {
    (1, 0, 0, 1): 1,
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, -1, -1, 0): 5,
    (0, -1, 1, 0): 6,
    (0, 1, 1, 0): 7,
    (0, 1, -1, 0): 8,
}


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[pdfium.PdfDocument]:
    try:
        with _lock, closing(pdfium.PdfDocument(data)) as document:
            document.init_forms()
            yield document
    except pdfium.PdfiumError as error:
        if getattr(error, "err_code", None) == pdfium_c.FPDF_ERR_PASSWORD:
            raise FileError(name, "the PDF is locked; save a copy without the password") from error
        raise FileError(name, "a truncated or damaged PDF; replace it") from error


def count_pages(data: bytes, name: str) -> int:
    with _opened(data, name) as document:
        return len(document)


def _is_hidden_text(item: pdfium.PdfObject) -> bool:
    return bool(
        item.type == pdfium_c.FPDF_PAGEOBJ_TEXT
        and pdfium_c.FPDFTextObj_GetTextRenderMode(item) == pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE
    )


def _scan(page: pdfium.PdfPage) -> pdfium.PdfImage | None:
    """The page's image, if that is all it shows. Anything laid over a scan may be the forgery."""
    shown = [item for item in page.get_objects(max_depth=1) if not _is_hidden_text(item)]
    if not shown or shown[-1].type != pdfium_c.FPDF_PAGEOBJ_IMAGE or pdfium_c.FPDFPage_GetAnnotCount(page):
        return None
    left, bottom, right, top = shown[-1].get_bounds()
    for item in shown[:-1]:  # some scanners hide their OCR text underneath
        x0, y0, x1, y1 = item.get_bounds()
        covered = left <= (x0 + x1) / 2 <= right and bottom <= (y0 + y1) / 2 <= top
        if item.type != pdfium_c.FPDF_PAGEOBJ_TEXT or not covered:
            return None
    return shown[-1]


def _jpeg_orientation(scan: pdfium.PdfImage, rotation: int) -> int | None:
    """How to turn the embedded JPEG so that it looks like the page; None if no turn does."""
    if scan.get_filters(skip_simple=True) != ["DCTDecode"] or pdfium_c.FPDFPageObj_HasTransparency(scan):
        return None
    placement = scan.get_matrix().rotate(rotation).get()[:4]
    return _ORIENTATIONS.get(tuple(np.sign(np.round(placement, 2)).astype(int)))


def _render(page: pdfium.PdfPage, scan: pdfium.PdfImage | None, name: str) -> Page:
    area = page.get_width() * page.get_height()
    scale = RENDER_DPI / 72
    if scan is not None:  # a fax or lossless scan keeps its own resolution
        left, bottom, right, top = scan.get_bounds()
        covered = (right - left) * (top - bottom)
        if covered > area / 2:
            scale = math.sqrt(math.prod(scan.get_px_size()) / covered)
    if area * scale**2 > MAX_PIXELS:
        raise FileError(name, TOO_MANY_PIXELS)
    return Page(np.array(page.render(scale=scale).to_pil().convert("RGB")))


def read_page(data: bytes, name: str, index: int) -> Page:
    with _opened(data, name) as document:
        page = document[index]
        scan = _scan(page)
        orientation = None if scan is None else _jpeg_orientation(scan, page.get_rotation())
        if scan is None or orientation is None:
            return _render(page, scan, name)
        stream = bytes(scan.get_data(decode_simple=True))
    return decode_image(stream, name, orientation=orientation)
