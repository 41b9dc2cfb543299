"""The manual's `sh` and `python` blocks are run, in one folder, with training cut to a step or two.

study.md has a test of its own. Other blocks need a network or a terminal;
the options of their commands are checked against the parser.
"""

import importlib.util
import itertools
import re

import numpy as np
import pytest
from manual import blocks, commands
from registrations import forget_registered_detectors  # noqa: F401

from forgeryzoo.datamodules.forge.documents.render import render_page
from forgeryzoo.recipes.cli import main
from helpers import ROOT, SHORT, put

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BRIEF = {"fit": SHORT, "finetune": ["--steps=1"]}


def wordy_part(page):
    """The small crop with the most upright strokes, since a forger needs words."""
    corners = itertools.product(range(0, page.shape[0] - 128, 64), range(0, page.shape[1] - 224, 64))
    crops = (page[top : top + 128, left : left + 224] for top, left in corners)
    return max(crops, key=lambda crop: (np.abs(np.diff(crop[..., 1].astype(int))) > 40).sum())


def test_the_commands_and_examples_run(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    for number in range(6):  # splices tie pages in pairs, and each split needs one
        put(f"scans/{number}.png", wordy_part(render_page(np.random.default_rng(number))))
    put("receipt.jpg", render_page(np.random.default_rng(9)))
    ran = set()
    for language, block in (block for page in PAGES if page.stem != "study" for block in blocks(page)):
        if language == "python":
            exec(
                re.sub(r"max_steps=\d+", "max_steps=1", block).replace("minutes=5", "steps=1"), {"__name__": "__main__"}
            )
        for name, *arguments in commands(block) if language == "sh" else ():
            if arguments[-1].endswith(".onnx") and not importlib.util.find_spec("onnxruntime"):
                assert "onnxruntime" in cli(name, *arguments, status=1).err
                continue
            cli(name, *arguments, *BRIEF.get(name, []))
            ran.add(name)
    assert ran >= {
        "predict",
        "forge",
        "split",
        "audit",
        "fit",
        "finetune",
        "benchmark",
        "leaderboard",
        "export",
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_option_exists_and_every_link_leads_somewhere(page, capsys):
    for name, *arguments in (command for _, block in blocks(page) for command in commands(block)):
        with pytest.raises(SystemExit):
            main([name, "--help"])
        offered = capsys.readouterr().out
        assert all(option in offered for option in re.findall(r"--[a-z-]+\b(?![.\w-])", " ".join(arguments)))
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in {re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles}
