"""The `forgeryzoo` command. Each subcommand is a thin call of a public function."""

import ctypes
import errno
import gc
import io
import logging
import os
import platform
import sys
import warnings
from collections.abc import Sequence

from ...datamodules.common.errors import UserError
from ...datamodules.common.files import describe
from ...datamodules.common.progress import log
from ...zoo.registry import import_script
from .commands import parse


class _CurrentStderr(logging.StreamHandler):
    """A progress bar replaces `sys.stderr` while it shows, so that lines appear above it."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def _speak_only_for_ourselves() -> None:
    for library in ("TRANSFORMERS", "DIFFUSERS", "HF_HUB"):
        os.environ.setdefault(f"{library}_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("WANDB_SILENT", "true")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    ours = _CurrentStderr()
    ours.addFilter(lambda record: os.environ.get("LOCAL_RANK", "0") == "0" or record.levelno > logging.INFO)
    log.handlers, log.propagate = [ours], False
    log.setLevel(logging.INFO)
    others = logging.StreamHandler(sys.stderr)
    others.setLevel(logging.ERROR)
    logging.basicConfig(handlers=[others])
    for name in ("lightning.pytorch", "lightning.fabric"):  # their parent adds a handler of its own when imported
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [others], False


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default each big tensor is mapped and zeroed anew, page by page."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 256 << 20)
        libc.mallopt(trim_threshold, 1 << 30)


def _start_quickly() -> None:
    """Without Lightning, and without searching all that torch holds for garbage, now and at exit."""
    gc.disable()
    from ...zoo.inference.plain_module import declare_inference_only

    declare_inference_only()
    gc.freeze()
    gc.enable()


def main(arguments: Sequence[str] | None = None, inference_only: bool = False) -> int:
    _speak_only_for_ourselves()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name may not fit the terminal's encoding
    try:
        command, options = parse(arguments)
        scripts = options.pop("script", ())
        if inference_only and not scripts:  # a user's class may use any part of Lightning
            _start_quickly()
        for script in scripts:
            import_script(script)
        status = command(**options) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's own last flush fails too
        return 141
    except UserError as error:
        # An error from a loader process arrives with that process's traceback above it.
        message = str(error).strip().rpartition(f"{UserError.__module__}.UserError: ")[2]
    except OSError as error:
        if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        message = f"{error.filename or 'cannot write'}: {describe(error)}"
    except KeyboardInterrupt:
        return 130
    print(f"forgeryzoo: {' '.join(message.splitlines())}", file=sys.stderr)
    return 1


def run() -> int:
    """The process is the command's own, so its allocator may be tuned, and it may do without Lightning."""
    keep_freed_memory()
    return main(inference_only=sys.argv[1:2] in (["predict"], ["serve"]))
