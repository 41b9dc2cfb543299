"""Killing a command between any two of its changes to files."""

import itertools
import os
import random
import sys

from helpers import put

_CHANGES = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")


def _killed(command, out, changes):
    """Whether it was still at work after so many."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    counter, status = itertools.count(), 1

    def count(event, details):
        if event in _CHANGES and str(details[0]).startswith(str(out)) and next(counter) == changes:
            os._exit(9)

    try:
        sys.addaudithook(count)
        command(out)
        status = 0
    finally:
        os._exit(status)


def _contents(out):
    files = (path for path in out.rglob("*") if path.is_file() and ".cache" not in path.relative_to(out).parts)
    return {path.relative_to(out): path.read_bytes() for path in files}


def assert_survives_kills(command, folder):
    """`command` takes its output folder, which already holds a user's file."""
    command(unbroken := put(folder / "unbroken" / "mine.txt", "mine").parent)
    rng, changes = random.Random(0), 0
    while _killed(command, out := put(folder / f"killed-{changes}" / "mine.txt", "mine").parent, changes):
        command(out)
        assert _contents(out) == _contents(unbroken), changes
        changes += rng.randint(1, 9)
    assert changes > 20
