import json
import os
import shutil
import time
from collections import Counter

import pytest

from forgeryzoo.benchmarks.protocols.suites import resolve_tasks
from forgeryzoo.datamodules import UserError, open_data
from forgeryzoo.datamodules.common import hashing
from helpers import box_mask, plain_set, put

LISTS = {
    "plain.csv": "image,mask\nimages/0.png,masks/0.png\nimages/4.png,masks/4.png\n",
    "excel.csv": "\ufeffsep=;\r\nImage Path;Mask;Label\r\nimages\\0.png;masks\\0.png;TRUE\r\n"
    ";;\r\nimages\\4.png;;FALSE\r\n",
    "titled.tsv": "Our receipts\n\nfile\tmask\tlabel\n./images/0.png\tmasks/0.png\tFake\nimages/4.png\tN/A\treal\n",
    "windows.csv": "image,mask,label\nC:\\Users\\x\\images\\0.png,C:\\Users\\x\\masks\\0.png,1\n"
    "C:\\Users\\x\\images\\4.png,,0\n",
    "own.jsonl": '{"image": "images/0.png", "mask": "masks/0.png"}\n\n{"image": "images/4.png", "label": 0}\n',
    "imdlbenco.json": [["images/0.png", "masks/0.png"], ["images/4.png", "Negative"]],
    "forensichub.json": [
        {"path": "images/0.png", "mask": "masks/0.png", "label": 1},
        {"path": "images/4.png", "mask": "Negative", "label": 0},
    ],
    "catnet.txt": "images/0.png,masks/0.png,jpg/0.jpg\nimages/4.png,None,images/4.png\n",
    "quoted.txt": '"images/0.png","masks/0.png"\n,\n\n"images/4.png",0\n',
    "trufor_fake.txt": "images/0.png,masks/0.png\n",
}


@pytest.mark.parametrize("name", LISTS)
def test_every_kind_of_list_gives_the_same_split(tmp_path, name):
    folder = open_data(plain_set(tmp_path))
    folder.samples = [sample for sample in folder.samples if sample.id in ("images/0.png", "images/4.png")]
    put(tmp_path / "trufor_real.txt", "images/4.png\n")
    assert open_data(put(tmp_path / name, LISTS[name])).fingerprint() == folder.fingerprint()


@pytest.mark.parametrize("content", [{"a": "one", "b": "two"}, [["ManiDataset", "one"], ["JsonDataset", "two"]]])
def test_imdlbencos_lists_of_sets(tmp_path, content):
    plain_set(tmp_path / "one", 2, 0), plain_set(tmp_path / "two", 3, 0)
    listed = put(tmp_path / "sets.json", content)
    assert sorted(Counter(sample.source for sample in open_data(listed).samples).values()) == [2, 3]
    assert [len(task.part) for task in resolve_tasks([listed], None, None)] == [2, 3]


def test_absolute_paths_stay_out_of_ids(tmp_path):
    plain_set(tmp_path / "set")
    pairs = [[str(tmp_path / "set" / "images" / f"{number}.png"), "Negative"] for number in (3, 4)]
    assert [s.id for s in open_data(put(tmp_path / "lists" / "a.json", pairs)).samples] == ["3.png", "4.png"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "image,label\na.png,1\nb.png,maybe\n", "line 3: `label` is 'maybe'"),
        ("a.csv", "image,mask\na.png,\n", "line 2: neither `label` nor `mask`"),
        ("a.csv", "image,label\na.png,1\na.png,0\n", "'a.png' is listed twice"),
        ("a.csv", "picture,label\na.png,1\n", "call it `image`"),
        ("a.csv", "image,label\né.png,1\n".encode("cp1252"), "save it as UTF-8"),
        ("a.jsonl", '{"image": "a.png", "label": 1}\n{"image"', "line 2 is not valid JSON"),
        ("a.jsonl", '{"format": "forgeryzoo-manifest", "version": 2}\n', "upgrade forgeryzoo"),
        ("a.txt", "a.png,m.png\nb.png,\n", "line 2: neither `label` nor `mask`"),
        ("a.json", '[{"image": "a.png", "polygons": [1, 1, 2, 2], "canvas": [Infinity, 1]}]', "entry 1"),
        ("a.json", {"itself": "a.json"}, "further sets"),
        ("a.json", {"images": [{}], "annotations": []}, "not as expected"),
    ],
)
def test_a_doubtful_manifest_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        open_data(put(tmp_path / name, content))


def test_fingerprint_follows_content_and_not_place_or_order(tmp_path):
    manifest = open_data(plain_set(tmp_path / "here"))
    manifest.save(tmp_path / "here" / "a.jsonl")
    fingerprint = manifest.fingerprint()
    moved = shutil.move(tmp_path / "here", tmp_path / "there") / "a.jsonl"
    lines = moved.read_text().splitlines()
    assert json.loads(lines[0])["fingerprints"] == {"all": fingerprint}
    assert open_data(put(moved, "\n".join(reversed(lines)))).fingerprint() == fingerprint
    mask = box_mask(box=(8, 4, 20, 20))
    mask[0, 0] = True
    put(moved.parent / "masks" / "0.png", mask)
    assert open_data(moved).fingerprint() != fingerprint


def test_facts_are_cached_until_the_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "_SETTLING_SECONDS", 0)
    path, calls = put(tmp_path / "a", b"one"), []

    def fact():
        return hashing.file_facts("test", [str(path)], lambda _: calls.append(1) or path.read_bytes(), "")[str(path)]

    assert (fact(), fact(), len(calls)) == (b"one", b"one", 1)
    before = path.stat()
    time.sleep(0.02)
    os.utime(put(path, b"two"), ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` does
    assert fact() == b"two"


def test_a_manifest_on_another_drive_keeps_absolute_paths(tmp_path, monkeypatch):
    def relpath(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    manifest = open_data(plain_set(tmp_path / "set"))
    monkeypatch.setattr(os.path, "relpath", relpath)
    manifest.save(tmp_path / "a.jsonl")
    assert open_data(tmp_path / "a.jsonl").fingerprint() == manifest.fingerprint()


def test_ids_name_no_user_when_files_lie_in_several_homes(tmp_path):
    rows = "/home/ann/scans/1.png,1\n/home/bob/work/1.png,0\n"
    samples = open_data(put(tmp_path / "a.csv", f"image,label\n{rows}")).samples
    assert [(sample.id, sample.group) for sample in samples] == [("scans/1.png",) * 2, ("work/1.png",) * 2]
