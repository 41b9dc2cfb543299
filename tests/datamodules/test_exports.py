"""Users' own folders and their annotation tools' exports."""

import json
from pathlib import Path

import numpy as np
import pytest
from exports import SHAPE, WRITERS, coco, labelme, made_up_set, mask_of, sidecars, yolo
from PIL import Image

from forgeryzoo.benchmarks import benchmark
from forgeryzoo.benchmarks.protocols.suites import resolve_tasks
from forgeryzoo.datamodules import UserError, load_example, open_data
from forgeryzoo.datamodules.layouts import open_pictures
from helpers import box_mask, picture, plain_set, put

PAGES = {"p0": [[8, 4, 30, 20]], "p1": []}


def truth(manifest):
    return {Path(s.image).stem: (s.forged, np.packbits(load_example(s).mask).tobytes()) for s in manifest.samples}


def expected(pages):
    return {name: (bool(boxes), np.packbits(mask_of(boxes)).tobytes()) for name, boxes in pages.items()}


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_of_a_set_gives_the_same_labels_masks_and_metrics(tmp_path, form):
    for seed in range(4):
        pages = made_up_set([seed, *form.encode()])
        manifest = open_pictures(data := WRITERS[form](tmp_path / str(seed), pages))
        assert truth(manifest) == expected(pages)
    manifest.save(tmp_path / "saved.jsonl")
    assert truth(open_data(tmp_path / "saved.jsonl")) == expected(pages)
    flagged = box_mask(box=(0, 0, 40, 30))
    for name in pages:
        put(tmp_path / "maps" / f"{name}.png", flagged)
    (result,) = benchmark(data, predictions={"other": tmp_path / "maps"}, out=tmp_path / "out", examples=0)
    masks = [mask_of(boxes) for boxes in pages.values() if boxes]
    f1 = np.mean([2 * (mask & flagged).sum() / (mask.sum() + flagged.sum()) for mask in masks])
    assert result["metrics"]["pixel_f1"]["value"] == pytest.approx(f1, abs=1e-6)
    assert result["metrics"]["image_accuracy"]["value"] == pytest.approx(len(masks) / len(pages), abs=1e-6)


@pytest.mark.parametrize("form", WRITERS)
def test_a_stray_file_or_folder_changes_nothing_or_is_named(tmp_path, form):
    pages = made_up_set(list(form.encode()))
    data = WRITERS[form](tmp_path, pages)
    folders = [tmp_path, *sorted(path for path in tmp_path.rglob("*") if path.is_dir())]
    strays = {
        "stray.docx": b"PK",
        "stray.txt": "to do",
        "stray.json": "{}",
        "stray/1.png": picture(),
        "stray.png": picture(),
    }
    for folder, name in ((folder, name) for folder in folders for name in strays):
        stray = put(folder / name, strays[name])
        try:
            manifest = open_data(data)
        except UserError as error:
            assert "stray" in str(error)
        else:
            used = [sample for sample in manifest.samples if "stray" in sample.id]
            manifest.samples = [sample for sample in manifest.samples if sample not in used]
            assert truth(manifest) == expected(pages)
            assert used or data.is_file() or "stray" in str(manifest.problems), stray
        stray.unlink()


@pytest.mark.parametrize(
    ("heading", "value"), [("notes", "x"), ("fold", "2"), ("remark", "test"), ("bbox", "[1 2 3 4]"), ("score", "1")]
)
def test_a_stray_column_is_named(tmp_path, heading, value):
    plain_set(tmp_path)
    listed = put(tmp_path / "m.csv", f"{heading},image,label\n{value},images/0.png,1\n{value},images/4.png,0\n")
    try:
        assert f"`{heading}`" in str(open_data(listed).problems)
    except UserError as error:
        assert f"@ignore={heading}" in str(error)
    manifest = open_data(f"{listed}@ignore={heading}")
    assert ([(s.forged, s.split) for s in manifest.samples], manifest.problems) == ([(True, None), (False, None)], [])


def test_a_folder_with_no_label_stops_the_run_until_it_is_named(tmp_path):
    for name in ("authentic/a", "forged/b", "spliced/c", "batch2/d"):
        put(tmp_path / f"{name}.png", picture())
    with pytest.raises(UserError, match="@forged=batch2, @authentic=batch2 or @ignore=batch2"):
        open_data(tmp_path)
    labels = {
        option: [s.forged for s in open_data(f"{tmp_path}@{option}=batch2").samples].count(True)
        for option in ("forged", "authentic", "ignore")
    }
    assert labels == {"forged": 3, "authentic": 2, "ignore": 2}


@pytest.mark.parametrize("form", ["images and masks", "coco boxes"])
def test_many_images_without_a_label_stop_the_run_until_it_is_given(tmp_path, form):
    WRITERS[form](tmp_path, PAGES)
    for number in range(4):
        put(tmp_path / "images" / f"other{number}.jpg", picture())
    with pytest.raises(UserError, match=r"4 images in all.*@unmasked=authentic.*@unmasked=skip"):
        open_data(tmp_path)
    authentic, skipped = (open_data(f"{tmp_path}@unmasked={choice}") for choice in ("authentic", "skip"))
    assert ([s.forged for s in authentic.samples], len(skipped), len(skipped.problems)) == ([True] + [False] * 5, 2, 4)


def test_a_test_folder_is_never_dropped(tmp_path):
    for name in ("train/authentic/a", "train/forged/b", "test/good/c", "test/bad/d"):
        put(tmp_path / f"{name}.png", picture())
    with pytest.raises(UserError, match=r"test.*@forged="):
        open_data(tmp_path)
    tested = open_data(f"{tmp_path}@forged=bad,authentic=good").select("test")
    assert {s.id: s.forged for s in tested.samples} == {"test/bad/d.png": True, "test/good/c.png": False}


def test_a_category_that_does_not_tell_is_asked_about(tmp_path):
    categories = [{"id": 1, "name": "stamp"}, {"id": 2, "name": "forged_signature"}]
    coco("annotations.json", "images", categories=categories)(tmp_path, PAGES)
    with pytest.raises(UserError, match="@forged=stamp or @authentic=stamp"):
        open_data(tmp_path)
    assert truth(open_data(f"{tmp_path}@forged=stamp")) == expected(PAGES)
    assert not any(sample.forged for sample in open_data(f"{tmp_path}@authentic=stamp").samples)


def test_annotations_in_an_unknown_form_are_never_taken_for_authentic_pages(tmp_path):
    sidecars(".", "{}.json", lambda boxes: [{"label": "forged", "at": box} for box in boxes])(tmp_path, PAGES)
    with pytest.raises(UserError, match=r"p0\.json may hold labels"):
        open_pictures(tmp_path)


def test_a_broken_annotation_stops_the_run(tmp_path):
    sidecars("images", "labels/{}.txt", yolo())(tmp_path, PAGES)
    put(tmp_path / "labels" / "p1.txt", "0 19 12 22 16")
    with pytest.raises(UserError, match=r"p1\.txt: not as expected of YOLO"):
        open_data(tmp_path)
    put(tmp_path / "data.yaml", "names:\n\t- logo")
    with pytest.raises(UserError, match=r"data\.yaml: not valid YAML \(line 2\)"):
        open_data(tmp_path)


@pytest.mark.parametrize(("form", "turned"), [("coco boxes", True), ("labelme", False)])
def test_outlines_follow_the_frame_that_they_were_drawn_in(tmp_path, form, turned):
    WRITERS[form](tmp_path, PAGES)
    exif = Image.Exif()
    exif[0x0112] = 6
    put(next(tmp_path.rglob("p0.jpg")), picture(0, SHAPE if turned else SHAPE[::-1]), exif=exif)
    (sample,) = (sample for sample in open_data(tmp_path).samples if sample.forged)
    np.testing.assert_array_equal(load_example(sample).mask, np.rot90(box_mask(), -turned))


def test_labelme_circles_and_marks_without_area(tmp_path):
    shapes = [
        {"label": "edit", "shape_type": "circle", "points": [[30, 20], [30, 30]]},
        {"label": "edit", "shape_type": "point", "points": [[30, 20]]},
    ]
    for number, shape in enumerate(shapes):
        put(tmp_path / f"{number}.png", picture())
        put(tmp_path / f"{number}.json", labelme([]) | {"shapes": [shape]})
    circle, point = map(load_example, open_data(tmp_path).samples)
    assert (circle.mask.sum(), point.forged, point.mask) == (pytest.approx(100 * np.pi, rel=0.02), True, None)


@pytest.mark.parametrize("polygons", [[8, 4, 30, 20], [[[8, 4], [29, 4], [29, 19], [8, 19]]], "[[8, 4, 30, 20]]"])
def test_outlines_as_people_write_them(tmp_path, polygons):
    put(tmp_path / "a.png", picture())
    (sample,) = open_data(put(tmp_path / "m.jsonl", json.dumps({"image": "a.png", "polygons": polygons}))).samples
    np.testing.assert_array_equal(load_example(sample).mask, box_mask())


def test_identical_files_are_one_group_when_scored(tmp_path):
    for number in range(4):
        put(tmp_path / "forged" / f"{number}.png", picture(max(number, 2)))
    (task,) = resolve_tasks([tmp_path], None, None)
    assert [sample.group for sample in task.part.samples] == ["forged/0.png"] * 3 + ["forged/3.png"]
