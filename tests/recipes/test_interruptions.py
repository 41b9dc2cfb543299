"""A command that is killed and run again ends as an unbroken one does, and harms no other file."""

import json
import os
import random
import sys

import pytest

from forgeryzoo import recipes
from forgeryzoo.datamodules import split_data
from helpers import plain_set, put, results_in
from small_models import tiny

_KILLED = 9
_POINTS = int(os.environ.get("KILL_POINTS", 3))
"""Random ones for each command, beside two near its end."""


def in_a_child(command, out, killed_at=None):
    """Ends with no clean-up just before its nth change below `out`. Gives the number of changes, if it lives."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        changes = []

        def watch(event, details):
            writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in ("os.rename", "os.remove", "shutil.rmtree")) and str(out) in str(details[0]):
                if event != "os.remove" or os.path.exists(details[0]):
                    changes.append(event)
                if len(changes) == killed_at:
                    os._exit(_KILLED)

        try:
            sys.addaudithook(watch)
            command(out)
            os.write(writing, str(len(changes)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with os.fdopen(reading) as told:
        return None if status == _KILLED else int(told.read())


def outcome(out):
    """All but what holds times: logs, ledgers, caches, the card's minutes and the costs in results."""
    files = {path.relative_to(out): path for path in out.rglob("*") if path.is_file()}
    timed = ("logs", ".cache", ".forgeryzoo-wrote", "card.json")
    kept = {
        name: path.read_bytes()
        for name, path in files.items()
        if not any(part.startswith(timed) or part.endswith(".result.json") for part in name.parts)
    }
    card = json.loads((out / "card.json").read_text())
    (card["training"] or {}).pop("minutes", None)
    return kept, card, {name: result["metrics"] for name, result in results_in(out).items()}


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("name", ["fit", "finetune", "export"])
def test_killed_anywhere_it_ends_as_an_unbroken_run(tmp_path, name):
    given = tmp_path / "given"
    split_data(plain_set(given / "data", 4, 4, (64, 64)), given / "split.jsonl", shares=(1, 1, 0))
    tiny("hdff").save(given / "model")
    settings = ["--data.batch_size=2", "--data.steps_per_epoch=2", "--data.workers=0", "--model.size=64"]
    settings += [f"--data.path={given / 'split.jsonl'}", "--trainer.max_time=null", "--trainer.max_steps=5"]
    command = {
        "fit": lambda out: recipes.fit("hdff", settings, out=out),
        "finetune": lambda out: recipes.finetune(given / "model", given / "data", out, steps=3, batch_size=2),
        "export": lambda out: recipes.export(given / "model", out),
    }[name]
    command(tmp_path / "unbroken")
    inputs = {path: path.read_bytes() for path in given.rglob("*") if path.is_file()}
    changes = in_a_child(command, tmp_path / "counted")
    for point in {*random.Random(0).sample(range(1, changes), min(_POINTS, changes - 1)), changes - 3, changes - 6}:
        out = tmp_path / f"killed-{point}"
        assert in_a_child(command, out, point) is None
        mine = put(out / "mine.txt", "mine") if name != "finetune" else None
        command(out)
        if mine:
            assert mine.read_text() == "mine"
            mine.unlink()
        assert outcome(out) == outcome(tmp_path / "unbroken"), point
    assert inputs == {path: path.read_bytes() for path in given.rglob("*") if path.is_file()}
