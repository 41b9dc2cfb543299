"""Each public set as a tiny generated copy of its download."""

import json
import os
import pickle
from collections import Counter

import lmdb
import numpy as np
import pytest

from forgeryzoo.datamodules import FileError, load_example, open_data
from forgeryzoo.datamodules.layouts import PUBLIC_SETS
from forgeryzoo.datamodules.layouts.pickles import read_pickle
from helpers import SHARED, box_mask, encoded, needs_shared, picture, plain_set, put

IMAGE, MASK, OTHER = picture(), box_mask(), box_mask(box=(40, 30, 60, 40))
BOX, OTHER_BOX, OUTLINE = [8, 4, 30, 20], [40, 30, 60, 40], [8, 4, 29, 4, 29, 19, 8, 19]


def doctamper(root):
    for name in ("DocTamperV1-TrainingSet", "DocTamperV1-FCD"):
        (root / name).mkdir(parents=True)
        with lmdb.open(str(root / name)) as database, database.begin(write=True) as entries:
            entries.put(b"num-samples", b"1")
            entries.put(b"image-000000000", encoded(IMAGE, "JPEG", quality=100))
            entries.put(b"label-000000000", encoded(MASK.astype(np.uint8), "PNG"))
    put(root / "pks/DocTamperV1-FCD_75.pk", pickle.dumps({0: np.array([90, 75], np.uint8)}, 3))
    put(root / "tampering_types/DocTamperV1-FCD.pk", pickle.dumps({0: "CM"}))


def coco(images, annotations, **more):
    return {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(images)],
        "annotations": annotations,
        **more,
    }


def findit_table():
    def region(box, source):
        shape = {"name": "rect", "x": box[0], "y": box[1], "width": box[2] - box[0], "height": box[3] - box[1]}
        return {
            "shape_attributes": shape,
            "region_attributes": {"Original area": source, "Modified area": {"CPI": True}},
        }

    regions = {"regions": [region(BOX, "no"), region(OTHER_BOX, "yes")]}
    header = "image,digital annotation,handwritten annotation,forged,forgery annotations"
    return f'{header}\na.png,0,0,1,"{regions}"\nb.png,0,0,0,0\n'


RED_AND_GREEN = np.where(MASK[..., None], (0, 200, 0), (200, 0, 0)).astype(np.uint8)
TGIF = "testing/hot dog/7_"
SAGI = "sagid\\val\\coco\\"
FRAMES = "c23/images"

# Files, then (forged, authentic, groups, splits).
SETS = {
    "doctamper": (doctamper, (2, 0, 2, ["train", "test"])),
    "t-sroie": (
        {
            "test/X1.jpg": IMAGE,
            "test/X2.jpg": IMAGE,
            "sroie_test_1011.json": coco(
                ["X1.jpg", "X2.jpg"],
                [
                    {"image_id": 0, "category_id": 2, "segmentation": [OUTLINE]},
                    {"image_id": 0, "category_id": 1, "bbox": [40, 30, 9, 9]},
                    {"image_id": 1, "category_id": 1, "segmentation": [OUTLINE]},
                ],
            ),
        },
        (1, 1, 2, ["test"]),
    ),
    "ostf": (
        {
            "mmacc/srnet/a.jpg": IMAGE,
            "mmacc_pks/srnet_test.pk": pickle.dumps({"a.jpg": {"b": np.array([[*BOX, 1], [*OTHER_BOX, 0]])}}, 5),
        },
        (1, 0, 1, ["test"]),
    ),
    "tampered-ic13": (
        {
            "Tampered-IC13/test_img/img_1.jpg": IMAGE,
            "Tampered-IC13/test_gt/img_1.txt": "8,4,30,20,2\r\n40,30,60,40,1\r\n",
            "Tampered-IC13/train_img/img_1.jpg": IMAGE,
            "Tampered-IC13/train_gt/img_1.txt": "8,4,30,20,1\n",
        },
        (1, 1, 2, ["train", "test"]),
    ),
    "rtm": (
        {
            "JPEGImages/cover_0001.jpg": IMAGE,
            "SegmentationClass/cover_0001.png": MASK,
            "JPEGImages/good_0001.jpg": IMAGE,
            "train.txt": "good_0001\n",
            "test.txt": "cover_0001\n",
            "val.txt": "cover_0001\n",
        },
        (1, 1, 2, ["train", "test"]),
    ),
    "findit-again": (
        {"findit2/val/a.png": IMAGE, "findit2/val/b.png": IMAGE, "findit2/val.txt": findit_table()},
        (1, 1, 2, ["val"]),
    ),
    "doc-protocol": (
        {
            f"OSTF_test/{kind}/a_b_0_{n}.{end}": content
            for n in (0, 1)
            for kind, end, content in (("images", "jpg", IMAGE), ("masks", "png", MASK))
        },
        (2, 0, 1, ["test"]),
    ),
    "tdoc": (
        {
            "reconstruct.py": "",
            **{f"{kind}/p_{n}.png": c for n in (0, 1) for kind, c in (("images", IMAGE), ("masks", MASK))},
        },
        (2, 0, 1, []),
    ),
    "aiforge-doc": (
        {
            "TestingSet/images/000000001.png": IMAGE,
            "TestingSet/masks/000000001.png": MASK,
            "TestingSet/authentic/000000001.png": IMAGE,
            "TestingSet/authentic/cord_00010.png": IMAGE,
            "metadata.jsonl": json.dumps({"spec_id": "s1", "split": "testing", "new_id": "000000001"}),
        },
        (1, 2, 2, ["test"]),
    ),
    "gpt4o-receipt": ({"receipt_shop_0001.png": IMAGE, "odd.png": IMAGE, "odd.txt": ""}, (2, 0, 2, [])),
    "casia1": (
        {
            "Au/Au_ani_0001.JPG": IMAGE,
            "Modified Tp/Tp/Sp/Sp_D_NNN_A_ani0001_cha0002_0007.jpg": IMAGE,
            "Modified Tp/Tp/CM/Sp_S_NNN_A_ani0009_ani0001.0007.jpg": IMAGE,
            "CASIA 1.0 groundtruth/Sp/Sp_D_NNN_A_ani0001_cha0002_0007_gt.png": MASK,
            "CASIA 1.0 groundtruth/CM/Sp_S_NNN_A_ani0001_ani0001_0007_gt.png": MASK,
        },
        (2, 1, 1, []),
    ),
    "casia2": (
        {
            "Au/Au_ani_00018.bmp": IMAGE,
            "Tp/Tp_S_CND_M_N_ani00018_sec00096_00138.tif": IMAGE,
            "Gt/Tp_D_CND_M_N_ani00018_sec00096_00138_gt.png": MASK,
        },
        (1, 1, 1, []),
    ),
    "columbia": (
        {
            "4cam_auth/a.tif": IMAGE,
            "4cam_auth/edgemask/a_edgemask.jpg": RED_AND_GREEN,
            "4cam_splc/b.tif": IMAGE,
            "4cam_splc/edgemask/b_edgemask.jpg": encoded(RED_AND_GREEN, "JPEG", quality=90, subsampling=0),
        },
        (1, 1, 2, []),
    ),
    "coverage": (
        {"image/1.tif": IMAGE, "image/1t.tif": IMAGE, "mask/1forged.tif": MASK, "mask/1copy.tif": OTHER},
        (1, 1, 1, []),
    ),
    "imd2020": ({"z1/z1_orig.jpg": IMAGE, "z1/c8_0.png": IMAGE, "z1/c8_0_mask.png": MASK}, (1, 1, 1, [])),
    "nist16": (
        {
            "probe/NC2016_1.jpg": IMAGE,
            "probe/NC2016_2.jpg": IMAGE,
            "reference/splice/mask/NC2016_9.png": ~MASK,
            "reference/splice/NC2016-splice-ref.csv": "ProbeFileID|ProbeFileName|ProbeMaskFileName|IsTarget\n"
            "1|probe/NC2016_1.jpg|reference/splice/mask/NC2016_9.png|Y\n1|probe/NC2016_1.jpg||N\n2|probe/NC2016_2.jpg||N\n",
        },
        (1, 1, 2, []),
    ),
    "cocoglide": (
        {
            "fake/glide_inpainting_val2017_139_up.png": IMAGE,
            "mask/hot dog_139_mask.png": MASK,
            "real/hot dog_139.png": IMAGE,
        },
        (1, 1, 1, []),
    ),
    "autosplice": (
        {
            "Authentic/5.jpg": IMAGE,
            "Forged_JPEG75/5_0.jpg": IMAGE,
            "Forged_JPEG100/5_0.jpg": IMAGE,
            "Mask/5_mask.png": MASK,
        },
        (1, 1, 1, []),
    ),
    "tgif": (
        {
            f"orig/{TGIF}orig.png": IMAGE,
            f"sd2-sp/{TGIF}mask_bbox.png_ps_mask.png_sd2_0.png": IMAGE,
            f"{TGIF}mask_bbox.png_ps_1.png": IMAGE,
            f"sd2-fr/{TGIF}mask_bbox.png_sd2-512_2.png": IMAGE,
            f"sdxl-fr/{TGIF}mask_segm.png_sdxl-1024_0.png": IMAGE,
            f"masks/{TGIF}mask_bbox.png_ps_mask.png": MASK * np.uint8(40),
            f"masks/{TGIF}mask_bbox_512.png": MASK,
            f"masks/{TGIF}mask_segm_1024.png": MASK,
            f"masks/{TGIF}mask_512.png": OTHER,
        },
        (4, 1, 1, ["test"]),
    ),
    "sagi-d": (
        {
            "sagid/val/coco/mixed/image/a.jpg": IMAGE,
            "sagid/val/coco/mixed/mask/a_mask.png": MASK,
            "sagid/val/coco/original/1.jpg": IMAGE,
            "taskB_val.csv": "img_path,mask_path,src_path,type\n"
            f"{SAGI}mixed\\image\\a.jpg,{SAGI}mixed\\mask\\a_mask.png,{SAGI}original\\1.jpg,sp\n",
        },
        (1, 1, 1, ["val"]),
    ),
    "coinco": (
        {
            "task_data/images/testing_images/3.png": IMAGE,
            "task_data/masks/bbox_masks_testing/3.png": MASK,
            "task_data/fake_localization/context_data.csv": "coco_index,label\n3,1\n",
            "task_data/fake_localization/inpainting_info.csv": "coco_index,replacement_object\n3,hot dog\n",
            "task_data/fake_localization/all_masks/3/hot dog.png": OTHER,
        },
        (1, 0, 1, ["test"]),
    ),
    "faceforensics": (
        {
            f"original_sequences/youtube/{FRAMES}/000/0000.png": IMAGE,
            f"original_sequences/youtube/{FRAMES}/003/0000.png": IMAGE,
            f"manipulated_sequences/Deepfakes/{FRAMES}/003_000/0000.png": IMAGE,
            "manipulated_sequences/Deepfakes/masks/images/003_000/0000.png": MASK,
            "splits/test.json": [["000", "003"]],
        },
        (1, 2, 1, ["test"]),
    ),
}


def build(root, files):
    if callable(files):
        files(root)
    for name, content in ({} if callable(files) else files).items():
        put(root / name, content)
    return root


@pytest.mark.parametrize("name", PUBLIC_SETS)
def test_public_set_opens_as_it_lies(tmp_path, name):
    files, expected = SETS[name]
    root = build(tmp_path / ("gpt4o-receipt" if name == "gpt4o-receipt" else "download"), files)
    for folder in [path for path in root.rglob("*") if path.is_dir()]:
        put(folder / "._1.jpg", b"junk")
        put(folder / "Thumbs.db", b"junk")
    manifest = open_data(root)
    labels = Counter(sample.forged for sample in manifest.samples)
    left_out = ["Forged_JPEG100/"] if name == "autosplice" else []
    assert (manifest.public_set, [problem.id for problem in manifest.problems]) == (name, left_out)
    assert (labels[True], labels[False], len({s.group for s in manifest.samples}), manifest.splits) == expected
    manifest.save(tmp_path / "saved.jsonl")
    for sample in open_data(tmp_path / "saved.jsonl").samples:
        mask = load_example(sample).mask
        if sample.forged and name in ("gpt4o-receipt", "faceforensics"):
            assert mask is None
        else:
            np.testing.assert_array_equal(mask, MASK & sample.forged)
    assert open_data(tmp_path / "saved.jsonl").fingerprint() == manifest.fingerprint()


def test_doctamper_carries_its_compression_records(tmp_path):
    (sample,) = open_data(build(tmp_path, doctamper) / "DocTamperV1-FCD").samples
    assert (sample.qualities, sample.kind) == ([90, 75], "copy-move")


def test_coinco_gives_the_oracle_mask(tmp_path):
    (sample,) = open_data(build(tmp_path, SETS["coinco"][0])).samples
    assert (sample.kind, os.path.basename(sample.context)) == ("out of context", "hot dog.png")


def test_tgif2s_flux_folders_take_their_own_masks(tmp_path):
    flux = {
        f"flux1dev-fr/{TGIF}mask_segm.png_flux1dev-1024_0.png": IMAGE,
        f"masks-flux/{TGIF}mask_segm_1024.png": OTHER,
    }
    (sample,) = (s for s in open_data(build(tmp_path, SETS["tgif"][0] | flux)).samples if s.kind == "flux1dev-fr")
    np.testing.assert_array_equal(load_example(sample).mask, OTHER)


def test_synthims_download_starts_below_the_folders_that_its_table_names(tmp_path):
    files = {name.removeprefix("sagid/val/"): content for name, content in SETS["sagi-d"][0].items()}
    assert [load_example(s).mask.any() for s in open_data(build(tmp_path, files)).select("val").samples] == [
        True,
        False,
    ]


def test_doc_protocol_lies_in_its_archives_folder_and_counts_any_marked_pixel(tmp_path, monkeypatch):
    monkeypatch.setenv("FORGERYZOO_DATA", str(tmp_path))
    enlarged = np.pad(np.full((8, 8), 255, np.uint8), 2, "linear_ramp", end_values=1)
    files = {"images/a_0_0.jpg": picture(0, (16, 16)), "masks/a_0_0.png": np.pad(enlarged, 2)}
    build(tmp_path / "doc-protocol" / "cutted_datasets_fakes" / "OSTF_test", files)
    assert load_example(open_data("doc-protocol/OSTF_test").samples[0]).mask.sum() == 12 * 12


def test_a_pickle_never_runs_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in (Trap(), np.array([None])):
        with pytest.raises(FileError, match="not a pickle of plain numbers"):
            read_pickle(put(tmp_path / "a.pk", pickle.dumps(content)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickled_numbers_keep_their_values(tmp_path, protocol):
    content = {np.int64(1): np.asfortranarray([[1.5, 2], [3, 4]]), 2: np.array([258], ">i4")}
    assert read_pickle(put(tmp_path / "a.pk", pickle.dumps(content, protocol))) == {1: [[1.5, 2], [3, 4]], 2: [258]}


def test_masks_pair_by_name_and_never_by_order(tmp_path):
    for number in (1, 10, 2):
        put(tmp_path / "Tp" / f"{number}.v1.jpg", IMAGE)
        put(tmp_path / "Gt" / f"{number}.v1_gt.png", MASK)
    pairs = {sample.id: os.path.basename(sample.mask) for sample in open_data(tmp_path).samples}
    assert pairs == {f"Tp/{number}.v1.jpg": f"{number}.v1_gt.png" for number in (1, 10, 2)}


def test_one_name_in_two_subfolders_does_not_collide(tmp_path):
    for folder, mask in (("a", MASK), ("b", MASK & False)):
        put(tmp_path / "images" / folder / "1.jpg", IMAGE)
        put(tmp_path / "masks" / folder / "1.png", mask)
    assert {s.id: s.forged for s in open_data(tmp_path).samples} == {"images/a/1.jpg": True, "images/b/1.jpg": False}


def test_an_image_without_its_mask_is_reported_and_not_guessed_at(tmp_path):
    (plain_set(tmp_path) / "masks" / "0.png").unlink()
    put(tmp_path / "masks" / "1.png", b"")
    manifest = open_data(tmp_path)
    assert {problem.id for problem in manifest.problems if problem.skipped} == {"images/0.png", "images/1.png"}
    assert len(manifest) == 3


def test_class_folders_within_split_folders(tmp_path):
    for name in ("train/0_real/a.jpg", "train/1_fake/b.jpg", "Validation/Fake/c.jpg"):
        put(tmp_path / name, IMAGE)
    found = {(sample.split, sample.forged, sample.localised) for sample in open_data(tmp_path).samples}
    assert found == {("train", False, True), ("train", True, False), ("val", True, False)}


def test_coco_boxes_and_polygons(tmp_path):
    categories = [{"id": 1, "name": "text"}, {"id": 2, "name": "Tampered text"}]
    annotations = [
        {"image_id": 0, "category_id": 2, "bbox": [8, 4, 22, 16], "segmentation": []},
        {"image_id": 1, "category_id": 2, "bbox": [0, 0, 64, 48], "segmentation": [OUTLINE]},
        {"image_id": 2, "category_id": 1, "bbox": [8, 4, 22, 16]},
    ]
    names = ["a.jpg", "b.jpg", "c.jpg"]
    build(tmp_path, {f"images/{name}": IMAGE for name in names})
    put(tmp_path / "annotations.json", coco(names, annotations, categories=categories))
    masks = [load_example(sample).mask for sample in open_data(tmp_path).samples]
    np.testing.assert_array_equal(masks, [MASK, MASK, MASK & False])


def test_a_public_set_is_found_by_name_or_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("FORGERYZOO_DATA", str(tmp_path))
    build(tmp_path / "rtm", SETS["rtm"][0])
    assert open_data("rtm").public_set == "rtm"
    with pytest.raises(FileError, match=r"github\.com/qcf-568/DocTamper"):
        open_data("doctamper")
    build(tmp_path / "coverage", SETS["coverage"][0])
    with pytest.raises(FileError, match="several data sets"):
        open_data(tmp_path)


@needs_shared
def test_real_casia1():
    manifest = open_data(SHARED / "casia1")
    forged = [sample for sample in manifest.samples if sample.forged]
    renamed = [s for s in forged if s.mask and os.path.basename(s.mask)[:-7] != os.path.basename(s.image)[:-4]]
    assert (len(manifest), len(forged), len(renamed), len({s.mask for s in forged if s.mask})) == (1721, 921, 106, 920)
    assert [problem.id for problem in manifest.problems] == ["Sp/Sp_D_NRN_A_sce0011_cha0011_0542.jpg"]


@needs_shared
@pytest.mark.parametrize(("name", "forged", "authentic"), [("columbia", 2, 1), ("rtm", 8, 3), ("findit-again", 1, 1)])
def test_real_samples(name, forged, authentic):
    marked = Counter(bool(load_example(sample).mask.any()) for sample in open_data(SHARED / name).samples)
    assert (marked[True], marked[False]) == (forged, authentic)
