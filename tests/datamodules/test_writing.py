"""What `forge`, `split` and `audit` write, and what they leave alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from kills import _contents, _killed

from forgeryzoo.datamodules import FileError, audit_data, forge_data, open_data, split_data
from forgeryzoo.datamodules.forge import writing
from forgeryzoo.recipes.synthim import synthim_submission
from forgeryzoo.zoo.prediction import Prediction
from helpers import picture, plain_set, put


@pytest.fixture
def photos(tmp_path):
    for seed in range(3):
        put(tmp_path / "photos" / f"{seed}.png", picture(seed, (96, 128)))
    return tmp_path / "photos"


def forge(photos, out, **options):
    return forge_data(photos, "photos", out, edits=["copy-move"], variants=1, **options)


def submit(out):
    with synthim_submission(out, "team") as add:
        add(Path("a.png"), Prediction(0.7, np.eye(4, dtype=np.float32)))


@pytest.mark.parametrize("name", ["forge", "forge over another", "split", "audit", "synthim"])
def test_killed_and_run_again_it_ends_as_an_unbroken_run(tmp_path, photos, name):
    for seed in range(3):
        put(tmp_path / "pairs" / "real" / f"{seed}.png", pixels := picture(seed))
        pixels[:9, :9] = 0
        put(tmp_path / "pairs" / "fake" / f"{seed}.png", pixels)
    command, step = {
        "forge": (lambda out: forge(photos, out / "set"), 4),
        "forge over another": (lambda out: forge(photos, out / "set", seed=1, overwrite=True), 11),
        "split": (lambda out: split_data(tmp_path / "pairs", out / "s.jsonl", masks_from_pairs=True), 2),
        "audit": (lambda out: audit_data(tmp_path / "pairs", out=out / "audit.json"), 1),
        "synthim": (submit, 2),
    }[name]
    put(tmp_path / "start" / "mine.txt", "mine")
    if name == "forge over another":
        forge(photos, tmp_path / "start" / "set")
    inputs, changes = (_contents(photos), _contents(tmp_path / "pairs")), 0
    command(unbroken := shutil.copytree(tmp_path / "start", tmp_path / "unbroken"))
    while _killed(command, out := shutil.copytree(tmp_path / "start", tmp_path / f"killed-{changes}"), changes):
        command(out)
        assert _contents(out) == _contents(unbroken), changes
        changes += step
    assert changes > 2 * step
    assert ((_contents(photos), _contents(tmp_path / "pairs")), (out / "mine.txt").read_text()) == (inputs, "mine")


def test_an_unfinished_set_is_not_data_and_resumes_where_it_stopped(tmp_path, photos, monkeypatch):
    forged, work = [], writing._Job._forge

    def fail_once(job, number):
        forged.append(number)
        if forged.count(2) == 1 and number == 2:
            raise KeyboardInterrupt
        return work(job, number)

    monkeypatch.setattr(writing._Job, "_forge", fail_once)
    with pytest.raises(KeyboardInterrupt):
        forge(photos, tmp_path / "set")
    with pytest.raises(FileError, match="did not finish"):
        open_data(tmp_path / "set")
    assert (len(forge(photos, tmp_path / "set")), sorted(forged)) == (6, [0, 1, 2, 2])


def test_a_finished_set_is_replaced_only_on_request_and_is_never_its_own_source(photos):
    first = forge(photos, photos / "set").fingerprint()
    assert forge(photos, photos / "set").fingerprint() == first
    with pytest.raises(FileError, match="--overwrite"):
        forge(photos, photos / "set", seed=1)
    second = forge(photos, photos / "set", seed=1, overwrite=True)
    assert (len(second), len([*(photos / "set" / "images").iterdir()])) == (6, 6)
    assert second.fingerprint() != first


def test_split_and_audit_replace_only_their_own_output(tmp_path, cli, refused):
    data, split, audit = plain_set(tmp_path / "set"), tmp_path / "s.jsonl", tmp_path / "audit.json"
    for _ in range(2):
        cli("split", data, "--out", split)
        cli("audit", data, "--out", audit)
    for command in ("split", "audit"):
        assert "is an input" in refused(command, split, "--out", split)
    edited = put(split, split.read_text().replace('"label": 1', '"label": 0', 1))
    before = _contents(tmp_path)
    assert "not written by this command" in refused("split", data, "--out", edited)
    assert "not written by this command" in refused("audit", data, "--out", data / "masks" / "0.png")
    assert _contents(tmp_path) == before


def test_composed_pages_are_typed_in_the_fonts_given(tmp_path, cli, refused):
    font = Path(matplotlib.get_data_path(), "fonts", "ttf", "cmtt10.ttf")
    assets, pages = tmp_path / "fonts", []
    for number in range(40):  # to outnumber the built-in ones
        put(assets / f"{number}.ttf", font.read_bytes())
    command = "forge", "compose:1", "--kind", "documents", "--variants", 1, "--out", tmp_path / "set"
    for options in ((), ("--assets", assets, "--overwrite")):
        cli(*command, *options)
        pages.append((tmp_path / "set" / "sources" / "page0000.png").read_bytes())
    assert (len(open_data(tmp_path / "set")), pages[0] != pages[1]) == (2, True)
    assert "--overwrite" in refused(*command)


def test_split_and_audit_load_no_network_library(tmp_path):
    code = (
        "import sys; from forgeryzoo.recipes.cli import main\n"
        "assert main(['split', '.', '--out', 's.jsonl']) == main(['audit', 's.jsonl']) == 0\n"
        "assert not {'torch', 'lightning', 'timm', 'transformers'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], cwd=plain_set(tmp_path), check=True)
