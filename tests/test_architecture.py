import ast
import graphlib
import subprocess
import sys
from collections import Counter

import pytest

from helpers import ROOT

FOLDERS = ["datamodules", "zoo", "benchmarks", "recipes"]
FILES = {path.relative_to(ROOT).with_suffix("").parts: path for top in FOLDERS for path in (ROOT / top).rglob("*.py")}


def imported_by(module):
    """The files that a file imports from, at any depth of nesting and for type checking too."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            for name in (alias.name for alias in node.names):
                places = (*base, name), (*base, name, "__init__"), base, (*base, "__init__")
                yield next(place for place in places if place in FILES)


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_before_it(folder):
    reached = {other[0] for module in FILES if module[0] == folder for other in imported_by(module)}
    assert reached == set(FOLDERS[: FOLDERS.index(folder) + 1])


def test_no_files_import_each_other():
    order = graphlib.TopologicalSorter({module: set(imported_by(module)) for module in FILES}).static_order()
    assert len(list(order)) == len(FILES)


def test_no_folder_holds_more_than_twelve_modules():
    sizes = Counter(module[:-1] for module in FILES if module[-1] != "__init__")
    assert [folder for folder, size in sizes.items() if size > 12] == []


UNDISTURBED = """
import ctypes, os, random, sys, warnings, numpy, torch
import albumentations, lightning, matplotlib.figure, peft, sklearn.ensemble, timm  # what they do on import is theirs
from PIL import Image

def state():
    generators = random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    pillow = [rule for rule in warnings.filters if rule[2] is Image.DecompressionBombWarning]
    return dict(os.environ), torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32, generators, pillow

sys.addaudithook(lambda event, details: event == "ctypes.dlsym" and details[1] == "mallopt" and os._exit(3))
before = state()
from forgeryzoo import recipes, zoo
zoo.load("diffnet").detect(numpy.zeros((9, 9), "uint8"))
recipes.finetune(*sys.argv[1:], steps=1, batch_size=2)
for one, other in zip(before, state()):
    assert one == other, other
"""


def test_a_library_call_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    stored = ROOT / "tests" / "stored" / "version-1"
    subprocess.run([sys.executable, "-c", UNDISTURBED, stored / "hdff", stored / "split.jsonl", tmp_path], check=True)
