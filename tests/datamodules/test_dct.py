import contextlib

import numpy as np
import pytest
import torch
from PIL import Image

from forgeryzoo.datamodules import FileError, read_page
from forgeryzoo.datamodules.images import coefficients
from forgeryzoo.datamodules.images.coefficients import stored_coefficients
from forgeryzoo.datamodules.images.dct import quantized_dct
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.datamodules.images.jpegio_process import luma_magnitudes
from forgeryzoo.datamodules.images.reading import Document
from helpers import ROOT, SHARED, encoded, picture, put

GOLDEN = ROOT / "tests" / "zoo" / "reference"


def computed(page):
    top, left = page.grid
    bottom, right = top + (page.shape[0] - top) // 8 * 8, left + (page.shape[1] - left) // 8 * 8
    table = np.ones((8, 8)) if page.table is None else page.table
    return quantized_dct(torch.tensor(page.pixels[None, top:bottom, left:right]), torch.tensor(table[None]))[0].numpy()


def test_luma_is_exactly_pillows():
    pixels = np.random.default_rng(0).integers(0, 256, (512, 512, 3), np.uint8)
    np.testing.assert_array_equal(
        quantized_dct.luma(torch.from_numpy(pixels[None]))[0], Image.fromarray(pixels).convert("L")
    )


@pytest.mark.parametrize(("image", "ties"), [("jpg", 0), ("png", 52)])
def test_index_map_is_the_authors_away_from_ties(image, ties):
    golden, page = np.load(GOLDEN / "golden.npz"), read_page(GOLDEN / f"page.{image}")
    np.testing.assert_array_equal(page.pixels, golden[f"{image}/rgb"])
    ours = computed(page).clip(max=20).reshape(16, 20, 8, 8).swapaxes(1, 2).reshape(128, 160)
    differences = np.abs(ours - golden[f"{image}/dct"])
    assert differences.max() <= 1
    assert np.count_nonzero(differences) <= ties


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_table_and_stored_coefficients_stay_aligned(tmp_path, orientation, progressive):
    pytest.importorskip("jpegio")
    exif = Image.Exif()
    exif[0x0112] = orientation
    grey = picture(shape=(43, 61))[..., 0] // 2 + 60
    page = read_page(put(tmp_path / "a.jpg", grey, quality=60, exif=exif, progressive=progressive))
    ours, (down, across) = computed(page), (int(start > 0) for start in page.grid)
    stored = stored_coefficients(page)[down : down + len(ours), across : across + ours.shape[1]]
    np.testing.assert_array_equal(stored.reshape(ours.shape), ours)


def test_compression_keeps_red_red():
    red = np.full((16, 16, 3), (200, 30, 30), np.uint8)
    assert np.abs(compress(red, 90).pixels.astype(int) - red).max() < 4


def test_no_file_that_would_end_jpegio_reaches_it(tmp_path, monkeypatch):
    pytest.importorskip("jpegio")
    assert luma_magnitudes(encoded(picture(), "PNG")) is None  # and we live on
    answers, rng = [], np.random.default_rng(0)
    monkeypatch.setattr(coefficients, "luma_magnitudes", lambda s: answers.append(luma_magnitudes(s)) or answers[-1])
    kinds = {}, {"progressive": True}, {"restart_marker_blocks": 2}, {"subsampling": 0}
    files = [encoded(picture(shape=(24, 24)), "JPEG", **options) for options in kinds for _ in range(400)]
    files += [path.read_bytes() for path in (SHARED / "formats" / "jpg").glob("*") for _ in range(4)]
    for number, data in enumerate(map(bytearray, files)):
        for place in rng.integers(2, len(data), number % 4):
            data[place] = rng.choice([0, 255, rng.integers(256)])
        with contextlib.suppress(FileError):
            stored_coefficients(Document("damaged", bytes(data)).page(1))
    assert len(answers) > 400
    assert all(answer is not None for answer in answers)
