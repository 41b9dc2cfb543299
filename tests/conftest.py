import os

# Test processes share the cores, and threads that wait for a busy core cost far more than they gain.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from forgeryzoo.datamodules import forge_data, split_data
from forgeryzoo.recipes.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("forgeryzoo.zoo.testing", "browsers", "helpers")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FORGERYZOO_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def receipts(tmp_path_factory):
    """The path of a split of 12 rendered pages, each forged once."""
    folder = tmp_path_factory.mktemp("receipts")
    split_data(forge_data("render:12", "documents", folder, variants=1), folder / "split.jsonl", shares=(2, 1, 1))
    return folder / "split.jsonl"


@pytest.fixture
def cli(capsys):
    """The command line in this process, which spares the imports. Gives what it printed."""

    def call(*arguments, status=0):
        returned = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return call


@pytest.fixture
def refused(cli):
    """Gives the one line with which a command is refused."""

    def call(*arguments):
        (line,) = cli(*arguments, status=1).err.splitlines()
        return line

    return call
