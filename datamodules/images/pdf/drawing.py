"""What a PDF page draws, and its rendering. Everything here is valid only inside `opened`."""

import ctypes
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ...common.errors import FileError
from .geometry import Frame, Rect, affine, around, fitting, six

TEXT, PATH, IMAGE = pdfium_c.FPDF_PAGEOBJ_TEXT, pdfium_c.FPDF_PAGEOBJ_PATH, pdfium_c.FPDF_PAGEOBJ_IMAGE
_MOST_RENDERED_PIXELS = 25_000_000
_UNSEEN_TEXT = (pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium_c.FPDF_TEXTRENDERMODE_CLIP)
_UNSEEN_ANNOTATIONS = (pdfium_c.FPDF_ANNOT_LINK, pdfium_c.FPDF_ANNOT_POPUP)
_UNSEEN_FLAGS = pdfium_c.FPDF_ANNOT_FLAG_HIDDEN | pdfium_c.FPDF_ANNOT_FLAG_NOVIEW

_lock = threading.RLock()  # PDFium is not thread-safe, even across documents


class _Document(pdfium.PdfDocument):
    def get_formtype(self) -> int:
        """Merging files often loses their list of fields, and viewers draw the fields all the same."""
        return int(pdfium_c.FORMTYPE_ACRO_FORM)


@contextmanager
def opened(data: bytes, name: str) -> Iterator[pdfium.PdfDocument]:
    try:
        with _lock, closing(_Document(data)) as document:
            document.init_forms()
            pdfium_c.FPDF_RemoveFormFieldHighlight(document.formenv)
            yield document
    except pdfium.PdfiumError as error:
        if getattr(error, "err_code", None) in (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY):
            raise FileError(name, "the PDF is locked; save a copy without the password") from error
        raise FileError(name, "a truncated or damaged PDF; replace it") from error


def outputs(function: Callable[..., Any], kind: Any, count: int, *arguments: Any) -> list[Any]:
    """Call a PDFium function whose last arguments are pointers to its results."""
    results = [kind() for _ in range(count)]
    function(*arguments, *results)
    return [result.value for result in results]


@dataclass(frozen=True, eq=False)
class Item:
    """One text, path, image or shading."""

    handle: pdfium.PdfObject
    order: int
    """Later items are drawn over earlier ones."""
    rect: Rect
    """In the page's space, less what the page's edge and clipping paths cut off."""
    outer: np.ndarray
    """From the space of the forms that hold it to that of the page."""

    @property
    def kind(self) -> int:
        return int(self.handle.type)

    @property
    def matrix(self) -> np.ndarray:
        return self.outer @ affine(*self.handle.get_matrix().get())

    @property
    def font_size(self) -> float:
        """Of a text, as it appears on the page."""
        return abs(self.handle.get_font_size()) * math.hypot(*self.matrix[:2, 1])


@dataclass(frozen=True)
class Annotation:
    subtype: int
    rect: Rect
    text: str


@contextmanager
def left_out(items: Iterable[Item]) -> Iterator[None]:
    handles = [item.handle for item in items]
    for handle in handles:
        pdfium_c.FPDFPageObj_SetIsActive(handle, False)
    yield
    for handle in handles:
        pdfium_c.FPDFPageObj_SetIsActive(handle, True)


def _is_unseen(handle: pdfium.PdfObject) -> bool:
    """OCR layers are text that is not painted, or is painted wholly transparent."""
    if handle.type != TEXT:
        return False
    mode = pdfium_c.FPDFTextObj_GetTextRenderMode(handle)
    alpha = outputs(pdfium_c.FPDFPageObj_GetFillColor, ctypes.c_uint, 4, handle)[3]
    return mode in _UNSEEN_TEXT or (mode == pdfium_c.FPDF_TEXTRENDERMODE_FILL and alpha == 0)


def _clipped(handle: pdfium.PdfObject) -> Rect:
    rect, clip = Rect(*handle.get_bounds()), pdfium_c.FPDFPageObj_GetClipPath(handle)
    if handle.type == IMAGE or handle.type == pdfium_c.FPDF_PAGEOBJ_FORM:  # the others are many, and need no exact size
        for path in range(pdfium_c.FPDFClipPath_CountPaths(clip)):
            count = pdfium_c.FPDFClipPath_CountPathSegments(clip, path)
            segments = (pdfium_c.FPDFClipPath_GetPathSegment(clip, path, index) for index in range(count))
            points = [outputs(pdfium_c.FPDFPathSegment_GetPoint, ctypes.c_float, 2, segment) for segment in segments]
            rect &= around(Rect(x, y, x, y) for x, y in points) if points else rect
    return rect


class Drawing:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.page, self.rect = page, Rect(*page.get_bbox())
        turn = affine(1, 0, 0, -1, 0, 0) @ affine(*pdfium.PdfMatrix().rotate(page.get_rotation()).get()).round()
        turned = self.rect.moved(turn)
        self.to_screen = affine(1, 0, 0, 1, -turned.x0, -turned.y0) @ turn
        """To points from the top left corner of the page as it is shown."""
        self.items: list[Item] = []
        self.unseen: list[Item] = []
        """The text of an OCR layer."""
        self._collect(None, np.eye(3), self.rect)
        self.annotations = list(self._annotations())

    def _collect(self, form: pdfium.PdfObject | None, outer: np.ndarray, visible: Rect) -> None:
        for handle in self.page.get_objects(max_depth=1, form=form):
            if not (local := _clipped(handle)).area:
                continue
            rect = (local if form is None else local.moved(outer)) & visible
            if rect.area and handle.type == pdfium_c.FPDF_PAGEOBJ_FORM:
                self._collect(handle, outer @ affine(*handle.get_matrix().get()), rect)
            elif rect.area:
                (self.unseen if _is_unseen(handle) else self.items).append(Item(handle, len(self.items), rect, outer))

    def _annotations(self) -> Iterator[Annotation]:
        for index in range(pdfium_c.FPDFPage_GetAnnotCount(self.page)):
            handle, rect = pdfium_c.FPDFPage_GetAnnot(self.page, index), pdfium_c.FS_RECTF()
            subtype, flags = pdfium_c.FPDFAnnot_GetSubtype(handle), pdfium_c.FPDFAnnot_GetFlags(handle)
            pdfium_c.FPDFAnnot_GetRect(handle, rect)
            letters = (pdfium_c.FPDF_WCHAR * 1024)()
            if subtype == pdfium_c.FPDF_ANNOT_FREETEXT:  # the contents of the others are comments, which are not drawn
                pdfium_c.FPDFAnnot_GetStringValue(handle, b"Contents", letters, ctypes.sizeof(letters))
            pdfium_c.FPDFPage_CloseAnnot(handle)
            if subtype not in _UNSEEN_ANNOTATIONS and not flags & _UNSEEN_FLAGS:
                text = bytes(letters).decode("utf-16-le", "replace").partition("\0")[0]
                yield Annotation(subtype, Rect(rect.left, rect.bottom, rect.right, rect.top).moved(np.eye(3)), text)

    def frame(self, dpi: float) -> Frame:
        """The whole page. One of the size of a poster gets fewer dots to the inch."""
        screen = self.rect.moved(self.to_screen)
        scale = min(dpi / 72, math.sqrt(_MOST_RENDERED_PIXELS / screen.area))
        height, width = max(round(screen.height * scale), 1), max(round(screen.width * scale), 1)
        return Frame(fitting(screen, Rect(0, 0, width, height)) @ self.to_screen, (height, width))

    def render(self, frame: Frame, without: Iterable[Item] = (), annotations: bool = True) -> np.ndarray:
        """(H, W, 3) uint8 RGB, on white."""
        return cv2.cvtColor(self._paint(frame, without, annotations, 255), cv2.COLOR_BGRA2RGB)

    def opacity(self, frame: Frame, items: Iterable[Item]) -> np.ndarray:
        """(H, W) uint8: how much paint these items alone put on each pixel."""
        return self._paint(frame, set(self.items).difference(items), False, 0)[..., 3]

    def _paint(self, frame: Frame, without: Iterable[Item], annotations: bool, ground: int) -> np.ndarray:
        height, width = frame.shape
        canvas = np.full((height, width, 4), ground, np.uint8)
        layout = pdfium_c.FPDFBitmap_BGRx if ground else pdfium_c.FPDFBitmap_BGRA
        bitmap = pdfium_c.FPDFBitmap_CreateEx(width, height, layout, canvas.ctypes.data, 4 * width)
        matrix = pdfium_c.FS_MATRIX(*six(frame.to_pixels @ np.linalg.inv(self.to_screen)))
        clip, flags = pdfium_c.FS_RECTF(0, 0, width, height), pdfium_c.FPDF_ANNOT * annotations
        with left_out(without):
            pdfium_c.FPDF_RenderPageBitmapWithMatrix(bitmap, self.page, matrix, clip, flags)
        if annotations and self.annotations:  # form fields are drawn apart, and only into a whole rectangle
            left, top, right, bottom = self.rect.moved(frame.to_pixels).rounded()
            pdfium_c.FPDF_FFLDraw(self.page.formenv, bitmap, self.page, left, top, right - left, bottom - top, 0, flags)
        pdfium_c.FPDFBitmap_Destroy(bitmap)
        return canvas
