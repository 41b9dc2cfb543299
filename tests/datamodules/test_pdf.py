import io

import numpy as np
import pypdfium2 as pdfium
import pytest
from pdfs import box, form, image, jpeg_image, pdf, placed, stream, text
from PIL import Image

from forgeryzoo.datamodules import FileError
from forgeryzoo.datamodules.images.reading import Document
from helpers import encoded, picture

PIXELS = picture(shape=(160, 128))
JPEG = encoded(PIXELS, "JPEG")
ALONE = Document("a.jpg", JPEG).page()
SCAN, WHOLE = jpeg_image(PIXELS), placed(10, 0, 0, 320, 400)


def read(data):
    return Document("a.pdf", data).page()


def viewed(data, shape):
    shown = pdfium.PdfDocument(data)[0].render(scale=2).to_pil().convert("RGB")
    return np.asarray(shown.resize(shape[::-1], Image.Resampling.BOX))


def gap(one, other):
    return np.abs(one.astype(int) - other).mean()


UNTOUCHED = {
    "after other bytes": b"\xef\xbb\xbfHTTP/1.1 200 OK\r\n\r\n" + pdf(WHOLE, SCAN),
    "under a heading": pdf(text("Expense claim", 40, 550) + placed(10, 60, 200, 240, 300), SCAN, size=(420, 595)),
    "over a footer": pdf(placed(10, 0, 20, 320, 400) + text("Made with an app", 200, 6), SCAN, size=(320, 420)),
    "in two forms": pdf("q 2 0 0 2 0 0 cm /X11 Do Q", SCAN, form("/X12 Do", "/Matrix[.5 0 0 .5 0 0]"), form(WHOLE)),
    "with OCR in a form": pdf(WHOLE + "/X11 Do", SCAN, form("3 Tr " + text("TOTAL", 20, 300))),
    "with transparent OCR": pdf(WHOLE + "/Clear gs " + text("TOTAL", 20, 300), SCAN),
    "with OCR underneath": pdf(text("TOTAL " * 9, 20, 300) * 20 + WHOLE, SCAN),
    "on a white ground": pdf(box(0, 0, 320, 400) + WHOLE, SCAN),
    "with a link": pdf(WHOLE, SCAN, keys="/Annots[<</Subtype/Link/Rect[9 9 99 99]>>]"),
    "on a huge page": pdf(placed(10, 0, 0, 11200, 14000), SCAN, size=(11200, 14000)),
    "straightened": pdf("q 320 3 -3.75 400 20 20 cm /X10 Do Q", SCAN, size=(360, 440)),
    "with no end marker": pdf(WHOLE, image(PIXELS, jpeg=JPEG[:-2])),
}


@pytest.mark.parametrize("case", UNTOUCHED)
def test_a_scan_keeps_its_pixels_and_stream(case):
    page = read(UNTOUCHED[case])
    np.testing.assert_array_equal(page.pixels, ALONE.pixels)
    np.testing.assert_array_equal(page.table, ALONE.table)
    assert (page.jpeg, page.from_pdf, page.born_digital, page.bare) == (JPEG, True, False, page)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("rows", [32, 20])
def test_strips_are_joined_and_keep_their_table_if_they_share_a_grid(rows, rotation):
    parts = np.split(PIXELS, 160 // rows)
    content = "".join(placed(10 + n, 0, 400 - 2.5 * rows * (n + 1), 320, 2.5 * rows) for n in range(len(parts)))
    page = read(pdf(content, *map(jpeg_image, parts), keys=f"/Rotate {rotation}"))
    joined = np.concatenate([Image.open(io.BytesIO(encoded(part, "JPEG"))) for part in parts])
    np.testing.assert_array_equal(page.pixels, np.rot90(joined, -rotation // 90))
    assert (page.table is not None) == (rows == 32)


@pytest.mark.parametrize("seed", range(24))
def test_a_scan_is_exact_and_placed_rightly_however_it_is_turned_and_sized(seed):
    rng = np.random.default_rng(seed)
    pixels, scale = picture(seed, tuple(rng.integers(40, 90, 2)))[..., 0].copy(), rng.uniform(2, 5)
    across, down = (round(side * scale, 2) for side in pixels.shape[1::-1])
    x, y = (1, -1)[seed % 2], (1, -1)[seed // 2 % 2]
    a, b, c, d = (0, y * across, x * down, 0) if seed // 4 % 2 else (x * across, 0, 0, y * down)
    content = f"{a} {b} {c} {d} {max(-a - c, 0)} {max(-b - d, 0)} cm /X10 Do"
    options = {"size": (abs(a + c), abs(b + d)), "keys": f"/Rotate {90 * rng.integers(4)}"}
    lossless, lossy = (read(data := pdf(content, kind(pixels), **options)) for kind in (image, jpeg_image))
    assert sorted(lossless.pixels[..., 0].ravel()) == sorted(pixels.ravel())
    assert lossy.jpeg is not None
    assert gap(lossless.pixels, lossy.pixels) < 12 > gap(lossy.pixels, viewed(data, lossy.shape))
    column, row, _ = lossless.origin.to_pixels @ (abs(a + c) / 2, abs(b + d) / 2, 1)
    assert (2 * row, 2 * column) == pytest.approx(lossless.shape, abs=0.1)


@pytest.mark.parametrize(
    "data",
    [
        pdf(WHOLE, SCAN, keys="/CropBox[25 0 320 242.5]"),
        pdf("25 0 295 242.5 re W n " + WHOLE, SCAN),
        pdf("/X11 Do", SCAN, stream(WHOLE, "/Subtype/Form/BBox[25 0 320 242.5]")),
    ],
    ids=["crop box", "clip", "form"],
)
def test_what_is_cropped_away_is_not_judged_and_the_grid_follows(data):
    page = read(data)
    np.testing.assert_array_equal(page.pixels, ALONE.pixels[63:, 10:])
    assert (page.grid, page.jpeg) == ((1, 6), None)
    np.testing.assert_array_equal(page.table, ALONE.table)


STRIPES = np.where(np.arange(800)[:, None] // 40 % 2, 255, np.zeros((800, 640))).astype(np.uint8)
ADOBE_CMYK = encoded(Image.fromarray(PIXELS).convert("CMYK"), "JPEG")
CHANGED = {
    "a soft mask": pdf(WHOLE, jpeg_image(PIXELS, "/SMask 11 0 R"), image(STRIPES)),
    "inverted": pdf(WHOLE, jpeg_image(PIXELS, "/Decode[1 0 1 0 1 0]")),
    "CMYK": pdf(WHOLE, image(np.zeros((160, 128, 4)), jpeg=ADOBE_CMYK)),
    "CMYK turned back": pdf(WHOLE, image(np.zeros((160, 128, 4)), "/Decode[1 0 1 0 1 0 1 0]", ADOBE_CMYK)),
    "a triangular clip": pdf("0 0 m 320 0 l 160 400 l h W n " + WHOLE, SCAN),
    "two pictures": pdf(placed(10, 0, 0, 160, 200) + placed(10, 160, 200, 160, 200), SCAN),
}


@pytest.mark.parametrize("case", CHANGED)
def test_a_picture_that_the_page_changes_is_read_as_shown(case):
    page = read(CHANGED[case])
    assert gap(page.pixels, viewed(CHANGED[case], page.shape)) < 5
    assert (page.table, page.born_digital) == (None, False)


def test_a_mask_finer_than_its_picture_is_not_lost():
    ink = np.zeros((800, 640), np.uint8)
    ink[100:700:8] = ink[101:700:8] = 255
    page = read(pdf(WHOLE, jpeg_image(np.zeros((20, 16, 3), np.uint8), "/SMask 11 0 R"), image(ink)))
    assert (np.diff((page.pixels[:, 99, 0] < 128).astype(int)) == 1).sum() == 75


def test_only_what_is_drawn_over_a_scan_changes():
    page = read(pdf(WHOLE + box(100, 100, 50, 25), SCAN))
    expected = ALONE.pixels.copy()
    expected[110:120, 40:60] = 255
    np.testing.assert_array_equal(page.pixels, expected)
    np.testing.assert_array_equal(page.table, ALONE.table)
    assert (page.jpeg, page.bare.jpeg) == (None, JPEG)


def test_a_scan_with_oblong_pixels_has_the_pages_shape():
    page = read(pdf(WHOLE + box(0, 0, 20, 20), jpeg_image(PIXELS[::2].copy())))
    assert page.shape == page.bare.shape == (160, 128)
    assert (page.table, page.stretched) == (None, True)
    assert page.origin.to_pixels @ (320, 0, 1) == pytest.approx((128, 160, 1))


LETTER = "".join(text("Dear customer, we thank you for your order of today.", 20, 20 + 14 * n) for n in range(20))


@pytest.mark.parametrize("content", [LETTER, placed(10, 10, 340, 40, 50) + text("Total 5.00", 9, 9), WHOLE + LETTER])
def test_text_with_a_logo_or_on_a_letterhead_is_born_digital(content):
    page = read(pdf(content, SCAN))
    assert (page.born_digital, page.shape, page.table) == (True, (1111, 889), None)


@pytest.mark.parametrize("text_first", [False, True])
def test_a_ticket_with_text_between_its_pictures_is_born_digital(text_first):
    pictures = placed(10, 0, 310, 320, 90) + placed(10, 0, 0, 320, 15)
    assert read(pdf(LETTER * 2 + pictures if text_first else pictures + LETTER * 2, SCAN)).born_digital


def test_a_filled_in_field_is_shown():
    field = "<</Subtype/Widget/FT/Tx/T(sum)/V(888)/Rect[0 300 100 400]/DA(/Helv 40 Tf 0 g)/F 4>>"
    page = read(pdf("", field, keys="/Annots[10 0 R]", catalogue="/AcroForm<</Fields[10 0 R]/NeedAppearances true>>"))
    assert page.pixels[:280, :280].min() == 0
    assert (page.pixels[5, 5] == 255).all()  # PDFium can tint fields, which no print shows


def test_a_field_that_the_file_does_not_list_is_shown():
    field = "/Annots[<</Subtype/Widget/FT/Tx/T(sum)/Rect[0 300 100 400]/F 4/AP<</N 11 0 R>>>>]"
    page = read(pdf(WHOLE, SCAN, stream(box(0, 0, 9, 9, 0), "/Subtype/Form/BBox[0 0 9 9]"), keys=field))
    assert page.pixels[:40, :40].max() == 0
    np.testing.assert_array_equal(page.pixels[41:], ALONE.pixels[41:])


def test_a_scan_that_is_cut_short_is_refused():
    with pytest.raises(FileError, match="truncated"):
        read(pdf(WHOLE, image(PIXELS, jpeg=JPEG[:-400])))
