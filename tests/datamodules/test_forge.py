import cv2
import numpy as np
import pytest

from forgeryzoo.datamodules import FileError, forge_data, load_example, open_data
from forgeryzoo.datamodules.forge import FORGERS
from forgeryzoo.datamodules.forge.documents.capture import cut_out
from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.datamodules.forge.documents.text import Hand
from forgeryzoo.datamodules.forge.history import History
from forgeryzoo.datamodules.forge.painting import add_grain
from forgeryzoo.datamodules.images.jpeg import START_OF_SCAN, segments
from helpers import box_mask, picture, put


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
        assert changed[mask].mean() > 0.2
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
        assert one.page.shape == other.page.shape == one.mask.shape


def test_the_mask_follows_the_pixels_wherever_a_file_goes():
    clean, mask, routes = np.full((200, 260, 3), 230, np.uint8), box_mask((200, 260), (150, 120, 230, 170)), set()
    for seed in range(150):
        history = History.draw(np.random.default_rng(seed), passed_on=1)
        marked = history.saved(np.where(mask[..., None], 20, clean)).pixels[..., 1] < 125
        assert (marked ^ history.followed(mask)).sum() < 0.08 * marked.sum()
        routes |= {type(step).__name__ for step in history.between}
    assert routes == {"Save", "Crop", "Rescale", "ToWebp", "ToGrey"}


def test_assets_give_objects_to_paste_and_fonts_to_type_with(tmp_path):
    disc = cv2.circle(np.zeros((60, 60, 4), np.uint8), (30, 30), 28, (0, 255, 0, 255), -1)
    put(tmp_path / "disc.png", disc)
    grey, forger = np.full((128, 128, 3), 128, np.uint8), FORGERS["photos"].with_assets(tmp_path)
    edits = [forger.edit(grey, "splice", np.random.default_rng(seed), lambda: grey) for seed in range(5)]
    assert any(edit and edit[0][edit[1]].mean(0).argmax() == 1 and 0.6 < fullness(edit[1]) < 0.85 for edit in edits)
    with pytest.raises(FileError, match="no assets"):
        FORGERS["documents"].with_assets(tmp_path)
    put(tmp_path / "broken.ttf", b"not a font")
    with pytest.raises(FileError, match="ttf: not a font"):
        for seed in range(50):
            Hand(np.random.default_rng(seed), FORGERS["documents"].with_assets(tmp_path).assets)


def fullness(mask):
    return mask.sum() / (mask.any(0).sum() * mask.any(1).sum())


def test_light_print_on_a_dark_ground_is_forged_too():
    for seed in range(3):
        dark = ~render_page(np.random.default_rng(seed))
        edited, mask = FORGERS["documents"].edit(dark, "cover", np.random.default_rng(seed), dark.view)
        assert edited[mask].mean() < dark[mask].mean()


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


def test_a_sheet_that_is_cut_out_keeps_most_of_its_paper_and_gets_a_plain_ground():
    sheet = np.full((300, 200, 3), 200, np.uint8)
    results = [cut_out(sheet, np.random.default_rng(seed)) for seed in range(20)]
    assert (sheet == 200).all() and all(0.5 < np.mean(one == 200) < 1 for one in results)
    assert {int(np.median(one[one != 200])) for one in results} == {0, 255}
