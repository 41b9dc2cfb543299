"""jpegio, in a process of its own. The only module that imports it.

It leaks a little at every call, which pins the far larger blocks that PyTorch frees around it, and
libjpeg's errors end whichever process it is in.
"""

import contextlib
import functools
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np

_lock = threading.Lock()


@functools.cache
def _helper(owner: int) -> subprocess.Popen[bytes]:
    """One for each process id, since a forked loader must not share its parent's pipes."""
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-P", __file__], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def luma_magnitudes(stream: bytes) -> np.ndarray | None:
    """(H, W) int16, each coefficient at its place in its block; None if libjpeg gave up."""
    with _lock, tempfile.TemporaryDirectory() as folder:  # jpegio reads paths only
        Path(folder, "page.jpg").write_bytes(stream)
        helper = _helper(os.getpid())
        assert helper.stdin and helper.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(helper.stdin.fileno(), os.fsencode(folder) + b"\n")
        if helper.stdout.readline():
            return np.load(Path(folder, "luma.npy"))
        _helper.cache_clear()
        if helper.wait() not in (0, 1):  # libjpeg exits with 1
            raise ChildProcessError(f"jpegio's process ended with status {helper.returncode}")
        return None


if __name__ == "__main__":
    try:
        import jpegio
    except ImportError:
        sys.exit(2)

    for line in sys.stdin.buffer:
        place = Path(os.fsdecode(line[:-1]))
        decoded = jpegio.read(str(place / "page.jpg"))  # owns the memory of its arrays
        np.save(place / "luma.npy", np.abs(decoded.coef_arrays[0]).astype(np.int16))
        print(flush=True)
