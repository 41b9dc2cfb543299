import cv2
import lmdb
import numpy as np
import pytest
import torch
from lightning import Trainer, seed_everything
from torch.utils.data import DataLoader

from forgeryzoo.datamodules import ForgeryDataModule, UserError, open_data, split_data
from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.datamodules.images.dct import quantized_dct
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.datamodules.manifests.samples import Example
from forgeryzoo.datamodules.training.sampling import DrawNumbers, collate
from forgeryzoo.datamodules.training.views import CropViews
from forgeryzoo.datamodules.training.workers import default_workers, loader_options
from forgeryzoo.recipes.train.runs import process_as_it_was
from helpers import box_mask, encoded, picture, plain_set, put
from small_models import tiny


def pages(path, **options):
    data = ForgeryDataModule([str(p) for p in path] if isinstance(path, list) else str(path), **options)
    data.setup("fit")
    return data, data.training_pages(CropViews(size=32, augment=True, recompress=0.5))


def test_draws_do_not_depend_on_workers_and_never_repeat(receipts):
    _, source = pages(receipts, forge="documents")

    def epoch(number, workers):
        sampler = DrawNumbers(8, 1, 0, used=lambda: 8 * number)
        loader = DataLoader(source, 2, sampler=sampler, collate_fn=collate, **loader_options(workers))
        return torch.cat([batch["pixels"] for batch in loader])

    assert torch.equal(epoch(0, 0), epoch(0, 2))
    crops = torch.cat([epoch(0, 0), epoch(1, 0)])
    marked = crops[crops.flatten(1).amin(1) < 255]  # blank margins look alike
    assert len(marked.unique(dim=0)) == len(marked) > 8
    assert sorted([*DrawNumbers(3, 2, 0), *DrawNumbers(3, 2, 1)]) == list(range(6))


@pytest.mark.parametrize("recompress", [0, 1])
def test_a_crop_keeps_pixels_table_and_grid_together(recompress):
    grey = np.dstack([picture(0, (100, 120))[..., 0] // 2 + 60] * 3)
    example = Example(compress(grey, 50), True, box_mask((100, 120)))
    for view in CropViews(size=48, count=12, augment=True, recompress=recompress)(example, np.random.default_rng(0)):
        steps = torch.tensor(view["table"])[None]
        exact = quantized_dct(torch.tensor(view["pixels"])[None], steps / 100) / 100
        assert (exact - exact.round()).abs().mean() < 0.6 / steps.float().median()
        assert view["label"] == view["mask"].any()


def test_workers_read_an_lmdb_that_the_parent_has_open(tmp_path):
    (tmp_path / "TrainingSet").mkdir()
    with lmdb.open(str(tmp_path / "TrainingSet")) as database, database.begin(write=True) as entries:
        entries.put(b"num-samples", b"2")
        for number in range(2):
            entries.put(b"image-%09d" % number, encoded(picture(number), "JPEG"))
            entries.put(b"label-%09d" % number, encoded(box_mask(), "PNG"))
    _, source = pages(tmp_path)
    (batch,) = DataLoader(source, 2, sampler=DrawNumbers(2, 1, 0), collate_fn=collate, **loader_options(1))
    assert batch["mask"].any()


def test_sets_are_mixed_by_weight(tmp_path):
    for name, level in (("dark", 0), ("light", 255)):
        for split in ("train", "val"):
            put(tmp_path / name / split / "images" / "a.png", np.full((48, 64), level, np.uint8))
            put(tmp_path / name / split / "masks" / "a.png", box_mask())
    _, source = pages([tmp_path / "dark", tmp_path / "light"], weights=[1, 3])
    assert np.mean([source[draw][0]["pixels"].mean() > 128 for draw in range(400)]) == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize(("name", "forge"), [("crops", None), ("crops", "documents"), ("hdff", None), ("docdet", None)])
def test_a_set_with_one_label_gets_its_share(tmp_path, name, forge):
    for folder, level in (("forged", 0), ("authentic", 255)):  # blank, so that forging fails too
        for split in ("train", "val"):
            put(tmp_path / folder / split / "images" / "a.png", np.full((48, 64), level, np.uint8))
            put(tmp_path / folder / split / "masks" / "a.png", box_mask() & (folder == "forged"))
    data, source = pages([tmp_path / "forged", tmp_path / "authentic"], forge=forge, variety=0)
    source = source if name == "crops" else data.training_pages(tiny(name).views(augment=False))
    views = [view for draw in range(120 if name == "crops" else 8) for view in source[draw]]
    assert np.mean([view["pixels"][:8, :8].mean() > 128 for view in views]) == pytest.approx(0.5, abs=0.1)
    assert forge or not any(view["label"] for view in views if view["pixels"][:8, :8].mean() > 128)


def test_the_global_seed_decides_the_draws_unless_the_data_has_its_own(receipts):
    with process_as_it_was():
        seed_everything(5)
        assert [pages(receipts, **own)[1].seed for own in ({}, {"seed": 0})] == [5, 0]


@pytest.mark.parametrize("share", [{"passed_on": 50}, {"variety": -0.1}, {"forge_share": 2}])
def test_a_share_outside_zero_to_one_is_refused(share):
    with pytest.raises(UserError, match="from 0 to 1"):
        ForgeryDataModule("unread", **share)


def test_validation_never_comes_from_the_test_split(tmp_path):
    split_data(plain_set(tmp_path, 8, 4), tmp_path / "s.jsonl", shares=(3, 0, 1))
    data, _ = pages(tmp_path / "s.jsonl")
    assert data.samples("val")
    used = {sample.id for sample in data.samples("train") + data.samples("val")}
    assert used == {sample.id for sample in open_data(tmp_path / "s.jsonl").select("train").samples}


def test_calibration_forges_for_a_set_without_forgeries_beside_one_that_has_its_own(tmp_path):
    for seed in range(6):
        put(tmp_path / "bare" / "authentic" / f"{seed}.png", picture(50 + seed, (96, 96)))
    for name, folder in {"own": plain_set(tmp_path / "own", 6, 6), "bare": tmp_path / "bare"}.items():
        split_data(folder, tmp_path / f"{name}.jsonl", shares=(1, 1, 0))
    options = {"forge": "photos", "variety": 0, "passed_on": 0, "validation_pages": 8}
    data, _ = pages([tmp_path / "own.jsonl", tmp_path / "bare.jsonl"], **options)
    shapes = [example.page.shape for example in data.calibration_pages().examples(forged=True)]
    assert shapes == [(48, 64)] * 3 + [(96, 96)] * 5


@pytest.mark.parametrize("forged", [False, True])
def test_calibration_varies_pages_of_both_labels_as_training_does(tmp_path, forged):
    sources = [render_page(np.random.default_rng(seed)) for seed in range(2)]
    for number, pixels in enumerate(sources):
        put(tmp_path / "pages" / "authentic" / f"{number}.png", pixels)
    split_data(tmp_path / "pages", tmp_path / "s.jsonl", shares=(1, 1, 0))
    options = {"forge": "documents", "passed_on": 0, "validation_pages": 6}  # so only variety changes a page's size
    both = (pages(tmp_path / "s.jsonl", variety=share, **options)[0] for share in (0, 1))
    plain, varied = ({example.page.shape for example in data.calibration_pages().examples(forged)} for data in both)
    assert len(plain) == 1 and len(varied) > 2


def test_unsplit_or_leaking_data_is_refused(tmp_path):
    with pytest.raises(UserError, match="forgeryzoo split"):
        pages(plain_set(tmp_path))
    with pytest.raises(UserError, match="two splits"):
        pages(put(tmp_path / "a.csv", "image,label,group,split\nimages/0.png,1,g,train\nimages/1.png,1,g,test\n"))


def test_a_file_that_breaks_after_splitting_is_named_once(tmp_path, caplog):
    manifest = split_data(plain_set(tmp_path, 8, 4), tmp_path / "s.jsonl")
    broken = put(next(sample.image for sample in manifest.select("train").samples if sample.forged), b"")
    _, source = pages(tmp_path / "s.jsonl")
    assert all(source[draw] for draw in range(60))
    assert caplog.text.count(str(broken)) == 1


def validation_batches(path, **options):
    data, _ = pages(path, workers=0, **options)
    data.trainer = Trainer(devices=1, logger=False)
    data.trainer.strategy.connect(tiny("diffnet"))
    return data.val_dataloader()


def test_validation_without_forgeries_gets_made_ones_or_is_refused(tmp_path):
    plain_set(tmp_path / "train")
    put(tmp_path / "val" / "images" / "a.png", picture(9, (160, 160)))
    put(tmp_path / "val" / "masks" / "a.png", np.zeros((160, 160), bool))
    with pytest.raises(UserError, match="validation split has no forged images with masks; add some, or set data"):
        validation_batches(tmp_path)
    loader = validation_batches(tmp_path, forge="photos", validation_pages=4)
    (first,), (again,) = loader, loader
    assert first["mask"].any() and not first["label"].all() and torch.equal(first["pixels"], again["pixels"])


def test_the_limit_on_validation_keeps_a_rare_forgery(tmp_path):
    plain_set(tmp_path / "train")
    plain_set(tmp_path / "val", 1, 30)
    (batch,) = validation_batches(tmp_path, validation_pages=2)
    assert batch["mask"].any()


@pytest.mark.parametrize(
    ("cores", "slurm", "on_gpu", "workers"),
    [(12, True, True, 10), (48, True, True, 10), (48, False, True, 10), (16, False, True, 3), (16, False, False, 0)],
)
def test_each_of_four_devices_gets_workers_for_its_own_cores(monkeypatch, cores, slurm, on_gpu, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(cores))
    for name, value in {"NTASKS": "4", "CPUS_PER_TASK": "12", "JOB_NAME": "fit"}.items() if slurm else ():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert default_workers(4, on_gpu) == workers


def test_a_worker_keeps_opencv_to_one_thread_though_its_parent_has_used_more():
    def threads_at_work(_):
        cv2.resize(np.zeros((600, 600, 3), np.uint8), (1500, 1500))
        return cv2.getNumThreads()

    before = cv2.getNumThreads()
    cv2.setNumThreads(4)
    try:
        assert threads_at_work(None) == 4
        assert list(DataLoader([0], collate_fn=threads_at_work, timeout=60, **loader_options(1))) == [1]
    finally:
        cv2.setNumThreads(before)
