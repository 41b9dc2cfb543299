import numpy as np
import pytest
from PIL import Image

from forgeryzoo.benchmarks.harness.saved_predictions import SavedPredictions
from forgeryzoo.datamodules import UserError, load_example, open_data
from helpers import plain_set, put


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return open_data(plain_set(tmp_path_factory.mktemp("set"), 2, 1)).samples


def read(folder, samples):
    saved = SavedPredictions(folder)
    saved.assign(samples)
    return [saved.predict(sample, (48, 64)) for sample in samples]


def save(folder, samples, paint, name="{}.png"):
    masks = [load_example(sample).mask for sample in samples]
    for number, mask in enumerate(masks):
        put(folder / name.format(number), paint(mask))
    return masks


SCALES = {
    "zero and one": lambda mask: mask.astype(np.uint8),
    "255 in 16 bits": lambda mask: mask * np.uint16(255),
    "16 bits": lambda mask: mask * np.uint16(65535),
    "in the alpha": lambda mask: np.dstack([np.full((*mask.shape, 3), 255, np.uint8), mask * np.uint8(255)]),
    "twice the size": lambda mask: mask.repeat(2, 0).repeat(2, 1),
}


@pytest.mark.parametrize("form", SCALES)
def test_maps_are_read_on_their_own_scale(tmp_path, samples, form):
    masks = save(tmp_path, samples, SCALES[form])
    np.testing.assert_array_equal([found.heatmap for found in read(tmp_path, samples)], masks)


def test_one_faint_map_among_graded_ones_stays_faint(tmp_path, samples):
    save(tmp_path, samples, lambda mask: mask * np.uint8(200) + np.uint8(1))
    assert [round(255 * found.score) for found in read(tmp_path, samples)] == [201, 201, 1]


@pytest.mark.parametrize(
    ("paint", "message", "option"),
    [
        (lambda mask: np.pad(mask, ((0, 16), (0, 0))), "@fit=", "fit=letterbox"),
        (lambda mask: np.pad(mask, ((8, 8), (0, 0))), "@fit=", "fit=centre"),
        (lambda mask: np.pad(mask, ((0, 52), (0, 36))), "@fit=", "fit=crop"),
        (lambda mask: mask * np.uint16(100), "@scale=", "scale=100"),
    ],
)
def test_maps_with_two_readings_name_the_option_that_settles_them(tmp_path, samples, paint, message, option):
    masks = save(tmp_path, samples, paint)
    with pytest.raises(UserError, match=message):
        read(tmp_path, samples)
    np.testing.assert_array_equal([found.heatmap for found in read(f"{tmp_path}@{option}", samples)], masks)


def test_a_coloured_picture_of_a_map_is_refused(tmp_path, samples):
    save(tmp_path, samples, lambda mask: Image.new("RGB", mask.shape[::-1], (68, 1, 84)))
    with pytest.raises(UserError, match="in grey"):
        read(tmp_path, samples)


def test_the_truth_saved_beside_a_prediction_is_not_scored(tmp_path, samples):
    save(tmp_path, samples, lambda mask: mask, "{}_gt.png")
    masks = save(tmp_path, samples, np.invert, "{}_pred.png")
    np.testing.assert_array_equal([found.heatmap for found in read(tmp_path, samples)], np.invert(masks))


def test_a_namesake_from_another_split_never_stands_in(tmp_path):
    for split in ("train", "test"):
        plain_set(tmp_path / "set" / split, 2, 0)
    tested = open_data(tmp_path / "set").select("test").samples
    save(tmp_path / "maps", tested, np.invert, "train/images/{}.png")
    save(tmp_path / "maps", tested[:1], np.invert, "test/images/{}.png")
    with pytest.raises(UserError, match=r"no single map for test/images/1\.png"):
        read(tmp_path / "maps", tested)


def test_a_files_name_counts_before_a_row_number(tmp_path, samples):
    put(tmp_path / "scores.csv", "id,image,score\n0,2.png,1E-01\n1,0.png,90%\n2,1.png,0.8\n")
    assert [found.score for found in read(tmp_path, samples)] == [0.9, 0.8, 0.1]
