"""What a benchmark leaves alone, and what it notices."""

import copy
import json
import shutil
import sys
import threading

import numpy as np
import pytest
from kills import assert_survives_kills
from registrations import forget_registered_detectors  # noqa: F401

from forgeryzoo.benchmarks import benchmark, rank, read_result
from forgeryzoo.benchmarks.harness import scoring
from forgeryzoo.benchmarks.harness.live.user_code import user_code
from forgeryzoo.benchmarks.harness.models import SavedModel
from forgeryzoo.datamodules import load_example, open_data
from forgeryzoo.zoo import Prediction
from forgeryzoo.zoo.baselines.ela import ErrorLevels
from forgeryzoo.zoo.diffnet import DiffNet
from helpers import ROOT, plain_set, put


@pytest.fixture
def data(tmp_path):
    return plain_set(tmp_path / "set")


def test_a_second_model_of_the_same_name_is_kept_beside_the_first(data, tmp_path):
    runs = [
        benchmark(data, {"m": model}, out=tmp_path / "out") for model in ("ela", "ela@quality=50", "ela@quality=50")
    ]
    assert runs[0].paths != runs[1].paths == runs[2].paths
    (board,) = rank(list(map(read_result, tmp_path.rglob("*.result.json"))))
    assert {row.name for row in board.rows} == {f"m ({run[0]['weights']['digest'][:6]})" for run in runs}


def test_a_rerun_keeps_the_studies_and_marks(data, tmp_path, monkeypatch):
    marks = {"subject": "photos", "forgeries": "people", "validation": []}
    first = benchmark(data, ["ela"], out=tmp_path / "out", robustness=["jpeg=95,60"], **marks)
    assert [study["level"] for study in first[0]["studies"]] == [95, 60] and first[0]["role"] == "validation"
    assert benchmark(data, ["ela"], out=tmp_path / "out") == first == list(map(read_result, first.paths))
    shutil.rmtree(tmp_path / "out" / ".cache")
    monkeypatch.setattr(ErrorLevels, "heatmap", lambda self, page: np.zeros(page.shape, np.float32))
    changed = benchmark(data, ["ela"], out=tmp_path / "out")
    assert changed[0]["studies"] == [] and changed.paths != first.paths and read_result(first.paths[0]) == first[0]


def test_files_that_are_not_ours_are_never_replaced(data, tmp_path, refused):
    (path,) = benchmark(data, ["ela"], out=tmp_path / "out").paths
    note = put(path.with_name("ela.examples") / "notes.txt", "mine")
    benchmark(data, ["ela"], out=tmp_path / "out", examples=0)
    assert list(note.parent.glob("[!.]*")) == [note]
    put(path, "mine")
    assert "is not a result" in refused("benchmark", data, "--models", "ela", "--out", tmp_path / "out")
    assert path.read_text() == "mine"


def test_a_detector_that_lacks_a_network_is_not_scored(data, tmp_path, monkeypatch, refused):
    partial = Prediction(0.1, details={"missing": ["Judged without vit-lora."]})
    monkeypatch.setattr(ErrorLevels, "analyse", lambda self, pages: [partial] * len(pages))
    assert "without vit-lora" in refused("benchmark", data, "--models", "ela", "--out", tmp_path / "out")
    assert not list((tmp_path / "out").rglob("*.json*"))


def test_a_killed_benchmark_ends_as_an_unbroken_one(data, tmp_path):
    maps = {"truth": shutil.copytree(data / "masks", tmp_path / "maps")}
    assert_survives_kills(lambda out: benchmark(data, predictions=maps, out=out, examples=1), tmp_path)


@pytest.mark.parametrize("level", ["jpeg=101", "jpeg=7.5", "blur=", "resize=nan", "noise=a", "fog=1"])
def test_a_level_that_makes_no_sense_is_refused(data, tmp_path, refused, level):
    assert "robustness" in refused("benchmark", data, "--models", "ela", "--robustness", level, "--out", tmp_path / "o")


def test_a_callers_detector_is_left_as_it_was(data, tmp_path):
    detector = DiffNet(**DiffNet.test_options, window=128).train()
    before = copy.copy(detector.inference)
    for asked, used in (("auto", "float32"), ("bfloat16", "bfloat16")):
        (result,) = benchmark(data, [detector], out=tmp_path / asked, precision=asked, batch_size=3, examples=0)
        assert result["cost"]["precision"] == used
        assert detector.training and detector.inference == before


CELL = """
import torch
from torch import nn
from forgeryzoo import zoo
import blocks

SCALE = 1

def squash(values):
    from stems import stem
    return stem(values) * SCALE

class Network(nn.Module):
    def forward(self, pixels):
        return squash(blocks.grey(pixels)) - 2

@zoo.register
class Notebook(zoo.Localiser):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(Network(), nn.LeakyReLU(0.5))
"""


def test_a_change_to_a_network_anywhere_is_scored_anew(data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(put(tmp_path / "code" / "readme.txt", "").parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def defined(old="", new=""):
        files = {
            "blocks": "def grey(pixels): return pixels.float().mean(-1) / 64",
            "stems": "def stem(x): return x + 0",
        }
        for name, text in files.items():
            put(tmp_path / "code" / f"{name}.py", text.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        exec(CELL.replace(old, new), scope := {"__name__": "__main__"})
        return scope["Notebook"]()

    def scores(*change):
        (result,) = benchmark(data, [defined(*change)], out=tmp_path / "out", examples=0)
        return tuple(
            (record["score"], record["auc"] if record["label"] else 0, result["metrics"]["pixel_f1"]["value"])
            for record in result["records"]
        )

    changes = [(), ("- 2", "- 3"), ("SCALE = 1", "SCALE = 2"), ("/ 64", "/ 60"), ("x + 0", "x + 1"), ("0.5", "-9")]
    assert len({scores(*change) for change in changes}) == len(changes)
    assert user_code(type(defined())) == user_code(type(defined()))


def test_a_page_that_cannot_be_judged_is_flagged_by_no_metric(data, tmp_path, monkeypatch):
    hard = {load_example(sample).page.pixels.tobytes() for sample in open_data(data).samples[2:4]}
    monkeypatch.setattr(
        "forgeryzoo.zoo.baselines.all_forged.AllForged.obstacle",
        lambda _, page, found: "Too hard." if page.pixels.tobytes() in hard else None,
    )
    for protocol in ("native", "tdoc"):  # the second from cached maps
        (path,) = benchmark(data, ["all-forged"], out=tmp_path / "out", protocol=protocol).paths
        values = {name: figure["value"] for name, figure in read_result(path)["metrics"].items()}
        expected = {"cannot_judge_rate": 2 / 5, "image_recall": 2 / 3, "false_alarm_rate": 1 / 2, "image_auc": 7 / 12}
        expected |= {"false_alarm_regions": 1 / 2, "false_alarm_area": 1 / 2}
        assert {name: values[name] for name in expected} == pytest.approx(expected)
        assert [record["tp"] > 0 for record in read_result(path)["records"][:3]] == [True, True, False]


def test_another_layout_and_mask_format_share_the_board_the_examples_and_old_results(tmp_path):
    stored = ROOT / "tests" / "stored" / "version-1"
    for number, sample in enumerate(reversed(open_data(stored / "split.jsonl").samples)):
        shutil.copy(sample.image, put(tmp_path / "moved" / "images" / f"{number}.jpg", b""))
        put(tmp_path / "moved" / "masks" / f"{number}.bmp", load_example(sample).mask)
    first = benchmark(stored / "split.jsonl", {"a": "ela"}, out=tmp_path / "out", split="all", validation=[])
    moved = benchmark(tmp_path / "moved", {"b": "ela"}, out=tmp_path / "out")
    (board,) = rank([*map(read_result, (stored / "results").iterdir()), *first, *moved])
    assert first[0]["split"]["fingerprint"] != moved[0]["split"]["fingerprint"]
    assert {row.name for row in board.rows} == {"a", "b", "diffnet", "ela"} and board.origin == "synthetic"
    assert [found.p_value for found in board.comparisons if {found.better, found.worse} == {"a", "b"}] == [1]
    pictures = [{path.name for path in folder.glob("*.jpg")} for folder in tmp_path.rglob("*.examples")]
    assert pictures[0] == pictures[1] and len(pictures[0]) == 12


def test_examples_can_be_named_and_a_small_edit_is_shown_close_up(tmp_path, refused):
    data = plain_set(tmp_path / "set", 2, 0, shape=(400, 900))
    (result,) = benchmark(data, ["all-forged"], out=tmp_path / "out", example_ids=["images/1.png"])
    key = result["records"][1]["truth"][:12]
    wanted = {f"{key}-{shows}{end}.jpg" for shows in ("image", "truth", "map") for end in ("", "-close")}
    assert {path.name for path in (tmp_path / "out").rglob("*.jpg")} == wanted
    assert "ids are like 'images/0.png'" in refused(
        "benchmark", data, "--models", "ela", "--example-ids", "1", "--out", tmp_path / "out"
    )


def test_beside_a_gpu_threads_measure_while_the_next_batch_is_predicted(data, tmp_path, monkeypatch):
    maps = {name: shutil.copytree(data / "masks", tmp_path / name) for name in "ab"}
    expected = benchmark(data, predictions=maps, out=tmp_path / "cpu", examples=0)
    predict, measure, batches, next_began = scoring.Scoring._predict, scoring.measure, [], threading.Event()

    def counted(self, model, batch):
        batches.append(len(batch))
        if len(batches) > 1:
            next_began.set()
        return predict(self, model, batch)

    monkeypatch.setattr(SavedModel, "on_gpu", True)
    monkeypatch.setattr(scoring.Scoring, "_predict", counted)
    monkeypatch.setattr(scoring, "measure", lambda *given: next_began.wait(20) and measure(*given))
    assert benchmark(data, predictions=maps, out=tmp_path / "gpu", examples=0) == expected
    assert batches == [5, 5]


def test_a_stored_result_of_version_2_opens_whole_beside_version_1():
    path = ROOT / "tests" / "stored" / "version-2" / "results" / "ela.result.json"
    result = read_result(path)
    assert result == json.loads(path.read_text())
    (board,) = rank([result, *map(read_result, (ROOT / "tests" / "stored" / "version-1" / "results").iterdir())])
    assert (len(board.rows), board.subject, board.role, board.origin) == (3, "documents", "validation", "synthetic")
