import cv2
import numpy as np
import pytest

from forgeryzoo.datamodules import FileError, forge_data, load_example, open_data
from forgeryzoo.datamodules.forge import FORGERS
from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.datamodules.forge.painting import add_grain
from forgeryzoo.datamodules.images.jpeg import START_OF_SCAN, segments
from helpers import picture, put


def portrait(seed):
    face = cv2.ellipse(np.full((256, 256, 3), 225, np.uint8), (128, 128), (70, 95), 0, 0, 360, (190, 140, 115), -1)
    return add_grain(face, 5, np.random.default_rng(seed))


PICTURES = {
    "documents": lambda seed: render_page(np.random.default_rng(seed)),
    "photos": lambda seed: picture(seed, (96, 128)),
    "faces": portrait,
}
EDITS = [
    pytest.param(kind, edit, marks=[pytest.mark.downloads] if edit in forger.slow_edits else [])
    for kind, forger in FORGERS.items()
    for edit in forger.all_edits
]


@pytest.mark.parametrize(("kind", "edit"), EDITS)
def test_no_pixel_changes_outside_the_mask(kind, edit):
    slow = edit in FORGERS[kind].slow_edits
    for seed in range(1 if slow else 3):
        pixels = np.ascontiguousarray(
            PICTURES[kind](seed)[40:136, 60:220] if slow and kind == "documents" else PICTURES[kind](seed)
        )
        untouched = pixels.copy()
        edited, mask = FORGERS[kind].edit(pixels, edit, np.random.default_rng(seed), lambda: PICTURES[kind](9))
        changed = (edited != pixels).any(2)
        assert not changed[~mask].any()
        assert changed[mask].mean() > 0.25
        np.testing.assert_array_equal(pixels, untouched)


def test_a_twin_has_the_same_history(receipts):
    samples = {sample.id: sample for sample in open_data(receipts).samples}
    forgeries = [sample for sample in samples.values() if sample.forged]
    assert {sample.kind for sample in forgeries} == set(FORGERS["documents"].edits)
    for forgery in forgeries:
        twin = samples[forgery.id.replace("-forged.", "-authentic.")]
        one, other = load_example(forgery), load_example(twin)
        assert (twin.group, twin.split, twin.origin) == (forgery.group, forgery.split, forgery.origin)
        headers = [
            [body for marker, body in segments(e.page.jpeg or b"") if marker != START_OF_SCAN] for e in (one, other)
        ]
        assert headers[0] == headers[1]
        beyond_blocks = cv2.dilate(one.mask.astype(np.uint8), np.ones((35, 35))) == 0
        np.testing.assert_array_equal(one.page.pixels[beyond_blocks], other.page.pixels[beyond_blocks])


def test_the_seed_decides_everything(tmp_path):
    made = [forge_data("render:2", "documents", tmp_path / str(n), seed=seed) for n, seed in enumerate((1, 1, 2))]
    assert made[0].fingerprint() == made[1].fingerprint() != made[2].fingerprint()


def test_what_cannot_be_forged_is_named(tmp_path, cli):
    put(tmp_path / "in" / "007_a.jpg", portrait(0))
    put(tmp_path / "in" / "007_b.jpg", portrait(1))
    put(tmp_path / "in" / "008_blank.jpg", np.zeros((99, 99), np.uint8))
    put(tmp_path / "in" / "009_empty.jpg", b"")
    printed = cli("forge", tmp_path / "in", "--kind", "faces", "--group-by", r"^\d+", "--out", tmp_path / "out")
    assert [line.split()[1] for line in printed.err.splitlines()] == ["008_blank.jpg:", "009_empty.jpg:"]
    assert [sample.group for sample in open_data(tmp_path / "out").samples] == ["007"] * 8


def test_existing_files_are_never_overwritten(tmp_path):
    put(tmp_path / "mine.txt", "keep")
    with pytest.raises(FileError, match="not empty"):
        forge_data("render:1", "documents", tmp_path)
