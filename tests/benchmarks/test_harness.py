import json
import os
import shutil

import cv2
import numpy as np
import pytest
import torch

from forgeryzoo import zoo
from forgeryzoo.benchmarks import benchmark
from forgeryzoo.benchmarks.harness import scoring
from forgeryzoo.benchmarks.protocols.named import PROTOCOLS
from forgeryzoo.benchmarks.protocols.preparation import prepare
from forgeryzoo.benchmarks.protocols.robustness import conditions, degrade
from forgeryzoo.benchmarks.protocols.suites import SUITES, resolve_tasks
from forgeryzoo.datamodules import Page, UserError, load_example, open_data
from forgeryzoo.datamodules.common.hashing import content_hashes
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.datamodules.manifests.samples import Example
from forgeryzoo.zoo.baselines.ela import ErrorLevels
from forgeryzoo.zoo.diffnet import DiffNet
from helpers import SHARED, box_mask, needs_shared, picture, plain_set, put, results_in, run


@pytest.fixture
def data(tmp_path):
    return plain_set(tmp_path / "set")


@pytest.fixture(scope="module")
def diffnet(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("models") / "diffnet"
    DiffNet(**DiffNet.test_options, window=128).save(folder)
    return folder


@pytest.fixture
def seen(monkeypatch):
    """The pages that error level analysis has been run on."""
    pages, heatmap = [], ErrorLevels.heatmap
    monkeypatch.setattr(ErrorLevels, "heatmap", lambda self, page: pages.append(page) or heatmap(self, page))
    return pages


def values(result):
    return {name: figure["value"] for name, figure in result["metrics"].items()}


def without_cost(results):
    return {name: result | {"cost": None} for name, result in results.items()}


def test_records_are_those_of_scoring_by_hand(data, tmp_path):
    (result,) = benchmark(data, ["ela"], out=tmp_path / "out")
    for sample, record in zip(open_data(data).samples, result["records"], strict=True):
        example = load_example(sample)
        flagged = zoo.load("ela").detect(example.page).heatmap > 0.5
        assert (record["id"], record["tp"], record["fp"]) == (
            sample.id,
            (flagged & example.mask).sum(),
            (flagged & ~example.mask).sum(),
        )
    assert result["split"]["fingerprint"] == open_data(data).fingerprint()
    assert 0 < values(result)["pixel_f1"] < 1
    assert str(tmp_path) not in json.dumps(result)


@pytest.mark.parametrize("form", ["png", "zero-one", "sixteen-bit", "npy", "npz", "half-size"])
def test_ground_truth_as_predictions_scores_one(data, tmp_path, form):
    for sample in open_data(data).samples:
        mask, path = load_example(sample).mask, tmp_path / "maps" / f"{sample.id[7:-4]}.png"
        forms = {
            "zero-one": mask.astype(np.uint8),
            "sixteen-bit": mask * np.uint16(65535),
            "half-size": mask.repeat(2, 0).repeat(2, 1),
        }
        put(path, forms.get(form, mask))
        if form.startswith("np"):
            path.unlink()
            np.save(path.with_suffix(""), mask[None]) if form == "npy" else np.savez(
                path.with_suffix(""), map=mask * 1.0, conf=mask * 0
            )
    found = values(benchmark(data, predictions={"truth": tmp_path / "maps"}, out=tmp_path / "out")[0])
    zero = {"false_alarm_rate", "false_alarm_area", "image_eer", "image_calibration_error"}
    zero |= {"false_alarm_regions", "cannot_judge_rate"}
    assert found == {name: float(name not in zero) for name in found}


def test_scores_alone_give_no_pixel_metric(data, tmp_path):
    table = "image_id;prob;threshold\n" + "".join(f"{n}.png;{'0,4' if n < 3 else '0,1'};0,3\n" for n in range(5))
    found = values(
        benchmark(data, predictions=[f"theirs={put(tmp_path / 'p' / 'scores.csv', table).parent}"], out=tmp_path)[0]
    )
    assert (found["image_accuracy"], found["pixel_f1"]) == (1, None)


def test_our_own_predictions_can_be_scored(data, tmp_path, cli):
    cli("predict", "ela", data / "images", "--out", tmp_path / "saved")
    live, saved = map(values, benchmark(data, ["ela"], predictions={"saved": tmp_path / "saved"}, out=tmp_path / "out"))
    assert saved == pytest.approx(live, abs=0.005)


def test_a_missing_or_unscaled_prediction_is_refused(data, tmp_path, refused):
    maps = shutil.copytree(data / "masks", tmp_path / "maps")
    arguments = "benchmark", data, "--predictions", f"theirs={maps}", "--out", tmp_path / "out"
    (maps / "1.png").unlink()
    assert "no single map for images/1.png" in refused(*arguments)
    np.save(maps / "1.npy", np.full((48, 64), 7.0))
    assert "1.npy: holds values outside 0 to 1" in refused(*arguments)


def test_bad_files_are_skipped_for_every_model_and_named(data, tmp_path, cli):
    whole = open_data(data).fingerprint()
    open_data(data).save(tmp_path / "a.jsonl")
    put(data / "images" / "0.png", (data / "images" / "0.png").read_bytes()[:500])
    put(data / "masks" / "1.png", box_mask().T)
    (data / "images" / "4.png").unlink()
    printed = cli("benchmark", tmp_path / "a.jsonl", "--models", "ela", "all-forged", "--out", tmp_path / "out")
    assert [line.partition(":")[0] for line in printed.err.splitlines()] == [
        "skipped images/0.png",
        "note on images/1.png",
        "skipped images/4.png",
    ]
    for result in results_in(tmp_path / "out").values():
        assert [(record["id"][7], "tp" in record) for record in result["records"]] == [
            ("1", False),
            ("2", True),
            ("3", True),
        ]
        assert len(result["problems"]) == 3
        assert result["split"]["fingerprint"] != whole


def test_an_image_is_decoded_once_for_all_models(data, tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr(scoring, "load_example", lambda sample: loaded.append(sample.id) or load_example(sample))
    benchmark(data, ["ela", "all-forged"], out=tmp_path, robustness=["jpeg"], examples=0)
    assert len(loaded) == 5


def test_maps_are_reused_where_the_protocol_allows(data, tmp_path, seen):
    benchmark(data, ["ela"], out=tmp_path / "out")
    reused = benchmark(data, ["ela"], out=tmp_path / "out", protocol="tdoc")
    assert len(seen) == 5
    assert reused[0]["records"] == benchmark(data, ["ela"], out=tmp_path / "fresh", protocol="tdoc")[0]["records"]
    benchmark(data, ["ela"], out=tmp_path / "out", protocol="imdlbenco", examples=0)
    assert [page.shape for page in seen[10:]] == [(512, 512)] * 5


def test_changed_weights_or_data_never_reuse_old_predictions(data, tmp_path, seen, diffnet):
    first = benchmark(data, {"m": "ela"}, out=tmp_path)[0]
    put(data / "images" / "2.png", picture(77))
    second = benchmark(data, {"m": "ela"}, out=tmp_path)[0]
    assert len(seen) == 6
    assert [a == b for a, b in zip(first["records"], second["records"], strict=True)] == [True, True, False, True, True]
    detector = zoo.load(diffnet)
    before = benchmark(data, [detector], out=tmp_path)[0]["records"]
    with torch.no_grad():
        detector.network.offset -= 1
    assert benchmark(data, [detector], out=tmp_path)[0]["records"] != before


def test_two_processes_give_the_records_of_one(tmp_path, diffnet, monkeypatch):
    """Of the second set, one process gets no image."""
    sets = [plain_set(tmp_path / "five", 3, 2, shape=(150, 300)), plain_set(tmp_path / "single", 1, 0)]
    options = "--models", diffnet, "ela", "--examples", 0, "--devices", 2, "--out", tmp_path / "two"
    run("benchmark", *sets, *options, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)  # a GPU rounds otherwise
    benchmark(sets, [diffnet, "ela"], out=tmp_path / "one", examples=0)
    for data in sets:
        two, one = (without_cost(results_in(next(tmp_path.glob(f"{out}/{data.name}-*")))) for out in ("two", "one"))
        assert two == one != {}
    assert len(list((tmp_path / "two" / ".cache").glob("*/*.jsonl"))) == 2 * 3


def test_batch_size_and_workers_change_nothing(tmp_path, diffnet):
    data = plain_set(tmp_path / "set", shape=(150, 300))
    runs = [benchmark(data, [diffnet], out=tmp_path / str(size), batch_size=size, workers=size - 1) for size in (1, 4)]
    assert runs[0][0]["records"] == runs[1][0]["records"]


def test_a_run_killed_within_a_line_scores_only_what_is_missing(data, tmp_path, seen):
    options = {"out": tmp_path / "out", "examples": 0, "map_cache_mb": 0}
    benchmark(data, ["ela"], **options)
    unbroken, (journal,) = results_in(tmp_path), tmp_path.glob("out/.cache/*/*.jsonl")
    put(journal, b"".join(journal.read_bytes().splitlines(keepends=True)[:3])[:-30])
    next(tmp_path.rglob("*.result.json")).unlink()
    benchmark(data, ["ela"], **options)
    assert without_cost(results_in(tmp_path)) == without_cost(unbroken) and len(seen) == 5 + 3


def test_a_model_that_trained_on_a_test_source_is_marked(receipts, tmp_path, diffnet):
    detector, tested = zoo.load(diffnet), open_data(receipts).select("test").samples
    detector.card.sources = [tested[0].origin, *content_hashes([tested[-1].image]).values()]
    (result,) = benchmark(receipts, [detector], out=tmp_path, examples=0)
    assert {record["group"] for record in result["records"] if record.get("seen")} == {
        tested[0].group,
        tested[-1].group,
    }
    assert (result["seen_in_training"], len(result["records"])) == (4, 6)


@pytest.mark.parametrize(("kind", "level"), conditions([]))
def test_a_degradation_is_fixed_per_sample_and_keeps_the_mask_in_place(kind, level):
    mask = box_mask((96, 128), (32, 16, 80, 64))
    example = Example(Page(picture(0, (96, 128)) // 4 + np.uint8(180) * mask[..., None]), True, mask)
    one, again = (degrade(example, kind, level, "ab12") for _ in range(2))
    np.testing.assert_array_equal(one.page.pixels, again.page.pixels)
    assert not np.array_equal(one.page.pixels, example.page.pixels)
    assert ((one.page.pixels.mean(2) > 120) == one.mask).mean() > 0.99


def test_studies_of_robustness_and_context(data, tmp_path):
    rows = [{"image": s.image, "mask": s.mask, "context": s.mask} for s in open_data(data).samples]
    for sample in open_data(data).samples:
        put(tmp_path / "faint" / sample.id, load_example(sample).mask * np.uint8(40))
    manifest, faint = put(tmp_path / "a.json", rows), {"faint": tmp_path / "faint"}
    ela, saved = benchmark(
        manifest, ["ela"], predictions=faint, out=tmp_path, robustness=["blur"], context=["oracle"], gammas=[1, 5]
    )
    assert [(study["name"], study["level"], values(study)["pixel_f1"]) for study in saved["studies"]] == [
        ("oracle", 1, 0),
        ("oracle", 5, 1),
    ]
    assert len(saved["studies"][1]["breakdowns"]["area"]) == 3
    assert values(ela["studies"][2])["pixel_f1"] < values(ela)["pixel_f1"] == values(ela["studies"][3])["pixel_f1"]


def test_doctamper_and_doc_protocols_apply_the_recorded_qualities():
    example = Example(Page(picture(0, (512, 512))), True, box_mask((512, 512)))
    (grey,), (colour,) = (prepare(example, [90, 75], PROTOCOLS[name]) for name in ("doctamper", "doc"))
    once = compress(cv2.cvtColor(example.page.pixels, cv2.COLOR_RGB2GRAY), 90)
    np.testing.assert_array_equal(grey.page.pixels, compress(once.pixels[..., 0], 75).pixels)
    np.testing.assert_array_equal(colour.page.pixels, compress(example.page.pixels, 75).pixels)


def test_doc_protocol_scores_each_tampered_patch(tmp_path):
    shape = (512, 1536)
    put(tmp_path / "images" / "a.png", picture(0, shape))
    put(tmp_path / "masks" / "a.png", box_mask(shape, (0, 0, 640, 512)) | box_mask(shape, (1500, 0, 1508, 8)))
    (result,) = benchmark(tmp_path, ["all-forged"], out=tmp_path / "out", protocol="doc")
    assert values(result)["patch_f1"] == pytest.approx((1 + 0.4) / 2)


def test_a_suite_names_sets_splits_and_a_protocol(data, receipts, tmp_path, cli):
    suite = put(
        tmp_path / "mine.yaml",
        f"protocol: tdoc\nsets:\n  - {{data: set, forged_only: true}}\n  - {{data: {receipts}, split: val}}\n",
    )
    found = [
        (r["protocol"]["name"], r["split"]["name"], r["split"]["authentic"])
        for r in benchmark(suite, ["all-forged"], out=tmp_path)
    ]
    assert found == [("tdoc", "all", 0), ("tdoc", "val", 3)]


@pytest.mark.parametrize("name", SUITES)
def test_a_papers_suite_says_where_to_get_its_data(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORGERYZOO_DATA", raising=False)
    with pytest.raises(UserError, match="get it from https://"):
        resolve_tasks([name], None, None)


@needs_shared
def test_real_forgeries_by_people(tmp_path, diffnet):
    results = benchmark(SHARED / "rtm", [diffnet, "all-forged"], out=tmp_path, examples=0)
    assert [(r["split"]["forged"], r["split"]["authentic"], r["split"]["synthetic"]) for r in results] == [
        (8, 3, False)
    ] * 2
    assert set(results[1]["breakdowns"]["kind"]) == {"cover", "cpmv", "inpaint", "splice"}
