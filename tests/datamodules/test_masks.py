import cv2
import numpy as np
import pytest
from PIL import Image

from forgeryzoo.datamodules import FileError, Sample, load_example, open_data
from forgeryzoo.datamodules.images.masks import draw_mask, read_mask
from helpers import box_mask, picture, plain_set, put

MASK = box_mask()
BYTES = MASK.astype(np.uint8)


def paletted():
    image = Image.fromarray(BYTES).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


FORMS = {
    "zero-one.png": BYTES,
    "full.png": BYTES * 255,
    "one-bit.png": Image.fromarray(MASK),
    "sixteen-bit.png": BYTES.astype(np.uint16) * 65535,
    "sixteen-bit-one.png": BYTES.astype(np.uint16),
    "palette.png": paletted(),
    "blue.png": np.dstack([0 * BYTES, 0 * BYTES, 255 * BYTES]),
    "opaque.png": np.dstack([255 * BYTES] * 3 + [np.full_like(BYTES, 255)]),
    "black-strokes-on-clear.png": np.dstack([0 * BYTES] * 3 + [255 * BYTES]),
    "white-everywhere-under-clear.png": np.dstack([np.full_like(BYTES, 255)] * 3 + [255 * BYTES]),
    "two-greys.png": BYTES * np.where(np.arange(64) < 20, 100, 200).astype(np.uint8),
    "half-and-full.png": BYTES * np.where(np.arange(64) < 20, 127, 255).astype(np.uint8),
    "instances.png": BYTES * np.where(np.arange(64) < 20, 1, 20).astype(np.uint8),
    "void-rim.png": np.where(MASK, 1, 255 * box_mask(box=(6, 2, 32, 22))).astype(np.uint8),
    "viridis.png": np.where(MASK[..., None], (253, 231, 37), (68, 1, 84)).astype(np.uint8),
    "red-on-white.png": np.where(MASK[..., None], (255, 0, 0), 255).astype(np.uint8),
    "sixteen-bit-colour.png": cv2.imencode(".png", np.dstack([BYTES * np.uint16(255)] * 3))[1].tobytes(),
    "soft-edged.png": cv2.blur(BYTES * 255, (3, 1)),
    "compressed.jpg": BYTES * 255,
    "classes.png": BYTES * (1 + np.arange(64, dtype=np.uint8) % 3),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_mask_reads_alike(tmp_path, name):
    np.testing.assert_array_equal(read_mask(put(tmp_path / name, FORMS[name])), MASK)


def test_boxes_end_before_their_far_edge():
    np.testing.assert_array_equal(draw_mask([[8, 4, 30, 20]], MASK.shape), MASK)
    np.testing.assert_array_equal(draw_mask([[8, 4, 29, 4, 29, 19, 8, 19]], MASK.shape), MASK)


def example(tmp_path, mask, forged=True, **options):
    image = put(tmp_path / "a.jpg", picture(), **options)
    return load_example(Sample("a", str(image), forged, str(put(tmp_path / "m.png", mask))))


def test_a_mask_at_another_scale_is_scaled_without_smoothing(tmp_path):
    loaded = example(tmp_path, MASK[::2, ::2])
    np.testing.assert_array_equal(loaded.mask, MASK)
    assert "scaled" in loaded.note


@pytest.mark.parametrize(("mask", "note"), [(MASK.T, "48x64"), (MASK & False, "empty")])
def test_an_unusable_mask_leaves_the_image_forged_with_no_mask(tmp_path, mask, note):
    loaded = example(tmp_path, mask)
    assert (loaded.forged, loaded.mask) == (True, None)
    assert note in loaded.note


@pytest.mark.parametrize("drawn_upright", [False, True])
def test_a_mask_follows_its_image_through_exif(tmp_path, drawn_upright):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = np.rot90(MASK, -1)
    np.testing.assert_array_equal(example(tmp_path, upright if drawn_upright else MASK, exif=exif).mask, upright)


def test_a_marked_mask_on_an_authentic_image_is_refused(tmp_path):
    with pytest.raises(FileError, match="labelled authentic"):
        example(tmp_path, MASK, forged=False)


@pytest.mark.parametrize(("frame", "truth"), [("stored", MASK[::-1, ::-1]), ("upright", MASK)])
def test_a_half_turn_needs_the_frame_named(tmp_path, frame, truth):
    exif = Image.Exif()
    exif[0x0112] = 3
    put(tmp_path / "images" / "a.jpg", picture(), exif=exif)
    put(tmp_path / "masks" / "a.png", MASK)
    with pytest.raises(FileError, match=f"@frame={frame}"):
        open_data(tmp_path)
    np.testing.assert_array_equal(load_example(open_data(f"{tmp_path}@frame={frame}").samples[0]).mask, truth)


def test_inverted_masks_need_their_rule_named(tmp_path):
    for mask in (plain_set(tmp_path) / "masks").iterdir():
        put(mask, ~read_mask(mask))
    with pytest.raises(FileError, match="@mask_rule=dark"):
        open_data(tmp_path)
    areas = [load_example(sample).mask.sum() for sample in open_data(f"{tmp_path}@mask_rule=dark").samples]
    assert areas == [192, 208, 224, 0, 0]
