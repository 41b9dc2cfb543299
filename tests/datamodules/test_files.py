import os
import re

import numpy as np
import pytest
from pdfs import jpeg_image, pdf, placed, text
from PIL import Image, PngImagePlugin

from forgeryzoo.datamodules import FileError, read_page
from forgeryzoo.datamodules.images.metadata import metadata_notes
from forgeryzoo.datamodules.images.reading import Document, as_page, sort_files
from helpers import encoded, picture, put

PIXELS = picture(shape=(43, 61))
CODINGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"progressive": True, "restart_marker_rows": 1}]


def read(data):
    return Document("a", data).page()


@pytest.mark.parametrize("options", CODINGS)
@pytest.mark.parametrize("missing", [1, 2])
def test_a_jpeg_without_its_end_marker_is_whole(options, missing):
    data = encoded(PIXELS, "JPEG", **options)
    page = read(data[:-missing])
    np.testing.assert_array_equal(page.pixels, read(data).pixels)
    assert page.jpeg == data


@pytest.mark.parametrize("options", CODINGS)
def test_a_jpeg_that_lacks_data_is_refused_wherever_it_ends(options):
    data = encoded(PIXELS, "JPEG", **options)
    markers = [found.start() for found in re.finditer(rb"\xff[^\x00\xd9]", data)]
    for end in {*markers[1:], *range(20, len(data) - 8, 37)}:
        with pytest.raises(FileError):
            read(data[:end])


@pytest.mark.parametrize(
    ("dpi", "orientation", "shape"),
    [((204, 98), 1, (90, 61)), ((204, 98), 6, (61, 90)), ((100, 200), 1, (43, 122)), ((204, 196), 1, (43, 61))],
)
def test_a_fax_has_its_true_proportions(dpi, orientation, shape):
    fax = encoded(
        Image.fromarray(PIXELS).convert("1"), "TIFF", compression="group4", dpi=dpi, tiffinfo={274: orientation}
    )
    assert read(fax).shape == shape


def test_the_density_of_a_jpeg_is_ignored_as_viewers_do():
    assert read(encoded(PIXELS, "JPEG", dpi=(200, 100))).shape == (43, 61)


def test_every_file_is_readable_or_passed_over(tmp_path):
    jpeg = encoded(PIXELS, "JPEG", comment="%PDF-1.4")
    readable = {
        "scan": jpeg,
        "a.php": encoded(PIXELS, "WEBP"),
        "b.dat": b"\n" + pdf(""),
        "damaged.PNG": b"",
        "c/d": jpeg,
    }
    others = {"claim.docx": b"PK\x03\x04%PDF-", "cars.txt": b"BMW and others", "empty": b""}
    for name, content in (readable | others | {".DS_Store": b"", "Thumbs.db": b""}).items():
        put(tmp_path / name, content)
    (tmp_path / "link").symlink_to("gone")
    os.mkfifo(tmp_path / "pipe.jpg")
    found, passed_over = sort_files(tmp_path)
    assert found == sorted(tmp_path / name for name in readable)
    assert {path.name for path in passed_over} == {*others, "link", "pipe.jpg"}
    assert "not an image" in passed_over[tmp_path / "claim.docx"]
    assert read_page(tmp_path / "scan").jpeg == jpeg
    assert sort_files(tmp_path / "cars.txt") == ([tmp_path / "cars.txt"], {})


def files_saved_by(program):
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()
    exif[0x0131] = program
    chunks.add_text("Software", program)
    return [
        *(encoded(PIXELS, kind, exif=exif) for kind in ("JPEG", "TIFF", "WEBP")),
        encoded(PIXELS, "JPEG", xmp=f'<rdf:li stEvt:softwareAgent="{program}"/>'.encode()),
        encoded(PIXELS, "JPEG", xmp=f"<xmp:CreatorTool>{program}</xmp:CreatorTool>".encode()),
        encoded(PIXELS, "PNG", pnginfo=chunks),
        pdf(text("Total", 9, 9), info=f"/Producer({program})"),
        pdf(placed(10, 0, 0, 305, 215), jpeg_image(PIXELS, exif=exif)),
    ]


def test_an_editor_is_noted_and_a_camera_is_not():
    for data in files_saved_by("Adobe Photoshop 25.0"):
        (note,) = metadata_notes(read(data))
        assert "“Adobe Photoshop 25.0”" in note
    assert not any(metadata_notes(read(data)) for data in files_saved_by("Canon EOS Canvas Firmware"))
    assert metadata_notes(as_page(PIXELS)) == []
