import ctypes
import io
import struct
import zlib

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
import pytest
from PIL import Image, ImageOps

from forgeryzoo.datamodules import FileError, UserError, read_page
from forgeryzoo.datamodules.common.files import find_files
from forgeryzoo.datamodules.images.reading import Document, as_page
from helpers import SHARED, encoded, needs_shared, picture, put

PIXELS = picture(shape=(43, 61))


def gap(one, other):
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize(
    ("kind", "options", "tolerance"),
    [
        ("PNG", {}, 0),
        ("BMP", {}, 0),
        ("TIFF", {"compression": "tiff_lzw"}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("AVIF", {"quality": 95, "subsampling": "4:4:4"}, 4),
        ("HEIF", {"quality": 95, "chroma": 444}, 4),
        ("JPEG", {"quality": 95, "subsampling": 0, "progressive": True}, 4),
    ],
)
def test_format_is_recognised_by_content(tmp_path, kind, options, tolerance):
    page = read_page(put(tmp_path / "misnamed.JPG", encoded(PIXELS, kind, **options)))
    assert gap(page.pixels, PIXELS) <= tolerance
    assert (page.table is not None) == (kind == "JPEG")


def test_cmyk_keeps_its_colours_and_has_no_luma_table(tmp_path):
    page = read_page(put(tmp_path / "a.jpg", Image.fromarray(PIXELS).convert("CMYK"), quality=98))
    assert gap(page.pixels, PIXELS) < 3
    assert page.table is None


def test_sixteen_bits_are_scaled_not_clipped(tmp_path):
    page = read_page(put(tmp_path / "a.png", PIXELS[..., 0].astype(np.uint16) * 257))
    np.testing.assert_array_equal(page.pixels[..., 1], PIXELS[..., 0])


def test_transparent_pixels_are_white(tmp_path):
    layers = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    layers[:5] = 0
    pixels = read_page(put(tmp_path / "a.png", layers)).pixels
    assert (pixels[:5] == 255).all()
    np.testing.assert_array_equal(pixels[5:], PIXELS[5:])


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pages_are_upright_as_a_viewer_shows_them(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = put(tmp_path / f"a.{suffix}", PIXELS, exif=exif)
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        np.testing.assert_array_equal(read_page(path).pixels, np.asarray(ImageOps.exif_transpose(image)))
    assert read_page(path).shape == ((61, 43) if orientation >= 5 else (43, 61))


def test_every_page_of_a_tiff(tmp_path):
    path = put(tmp_path / "a.tif", PIXELS, save_all=True, append_images=[Image.fromarray(picture(1))])
    np.testing.assert_array_equal(read_page(path, 2).pixels, picture(1))
    with pytest.raises(FileError, match="has 2 pages"):
        read_page(path)
    with pytest.raises(FileError, match="no page 3"):
        read_page(path, 3)


def scanned_pdf(path, jpeg, rotation=0, stamp=None):
    document = pdfium.PdfDocument.new()
    page, image = document.new_page(122, 86), pdfium.PdfImage.new(document)
    image.load_jpeg(io.BytesIO(jpeg))
    image.set_matrix(pdfium.PdfMatrix().scale(122, 86))
    page.insert_obj(image)
    if stamp is not None:
        text = pdfium_c.FPDFPageObj_NewTextObj(document, b"Helvetica", 40)
        letters = ctypes.create_string_buffer("99\0".encode("utf-16-le"))
        pdfium_c.FPDFText_SetText(text, ctypes.cast(letters, ctypes.POINTER(ctypes.c_ushort)))
        pdfium_c.FPDFTextObj_SetTextRenderMode(text, stamp)
        pdfium_c.FPDFPage_InsertObject(page, text)
    page.gen_content()
    page.set_rotation(rotation)
    document.save(path)
    return path


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_scanned_pdf_gives_its_own_jpeg_turned_like_the_page(tmp_path, rotation):
    jpeg = encoded(PIXELS, "JPEG")
    page = read_page(scanned_pdf(tmp_path / "a.pdf", jpeg, rotation, pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE))
    assert page.jpeg == jpeg
    np.testing.assert_array_equal(page.pixels, np.rot90(np.asarray(Image.open(io.BytesIO(jpeg))), -rotation // 90))


def test_text_laid_over_a_scan_is_not_lost(tmp_path):
    white = encoded(np.full((43, 61, 3), 255, np.uint8), "JPEG")
    page = read_page(scanned_pdf(tmp_path / "a.pdf", white, stamp=pdfium_c.FPDF_TEXTRENDERMODE_FILL))
    assert page.jpeg is None
    assert page.pixels.min() < 50


def huge_png():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 13000, 13000, 8, 0, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"<html>", "not an image"),
        (encoded(PIXELS, "JPEG")[:900], "truncated"),
        (encoded(PIXELS, "PNG")[:900], "truncated"),
        (b"%PDF-1.7\n1 0 obj", "damaged PDF"),
        (huge_png(), "limit of 150 megapixels"),
        (encoded(PIXELS[..., 0].astype(np.float32), "TIFF"), "no fixed range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_in_one_line(tmp_path, content, reason):
    path = tmp_path / "bad.jpg" if content is None else put(tmp_path / "bad.jpg", content)
    with pytest.raises(FileError, match=reason) as caught:
        read_page(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


def test_a_poster_is_rendered_coarsely_and_too_many_pages_are_refused(tmp_path):
    document = pdfium.PdfDocument.new()
    document.new_page(14000, 14000)
    document.save(tmp_path / "large.pdf")
    assert read_page(tmp_path / "large.pdf").shape == (5000, 5000)
    for _ in range(1000):
        document.new_page(10, 10)
    document.save(tmp_path / "long.pdf")
    with pytest.raises(FileError, match="limit of 1000 pages"):
        Document(tmp_path / "long.pdf")


def test_arrays_and_pillow_images(tmp_path):
    path = put(tmp_path / "a.jpg", PIXELS)
    np.testing.assert_array_equal(as_page(Image.open(path)).table, read_page(path).table)
    assert as_page(PIXELS[..., 0]).pixels.shape == PIXELS.shape
    with pytest.raises(UserError, match="uint8"):
        as_page(PIXELS / 255)


def test_clutter_and_looping_links_are_passed_over(tmp_path):
    for name in ("a.JPG", "._a.JPG", "Thumbs.db", "__MACOSX/a.jpg", "notes.txt", "sub/b.png"):
        put(tmp_path / name, b"")
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    assert find_files(tmp_path) == [tmp_path / "a.JPG", tmp_path / "sub" / "b.png"]


@needs_shared
def test_ordinary_files_are_read_or_refused():
    refused = set()
    for path in find_files(SHARED / "formats"):
        try:
            document = Document(path)
            assert document.page(len(document)).pixels.shape[2] == 3
        except FileError:
            refused.add(path.name)
    assert refused == {"testorig12.jpg", "rgb32f_bw.tiff", "rgb32f_color.tiff", "hpredict_cmyk.tiff"}
    upright, *turned = (read_page(SHARED / "formats" / "exif" / f"Landscape_{n}.jpg").pixels for n in (1, 6, 8))
    assert all(gap(upright, other) < 5 for other in turned)
