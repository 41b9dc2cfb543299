"""When `torch.compile` is worth the minutes that it takes.

Only on CUDA: on CPUs the layers that matter already run in oneDNN, and two minutes of compiling buy a tenth.
The choice is made before a run starts, so that its numbers do not depend on a clock.
"""

import importlib.util
import os
import shutil
import sysconfig
from collections.abc import Callable
from typing import Any

import torch

from ...datamodules.common.progress import log

IMAGES_WORTH_COMPILING = 100_000
STEPS_WORTH_COMPILING = 10_000
SECONDS_WORTH_COMPILING = 1800


def can_compile(device: torch.device) -> bool:
    has_c_compiler = any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
    has_headers = os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))  # Triton builds a module
    if device.type != "cuda" or not (has_c_compiler and has_headers) or importlib.util.find_spec("triton") is None:
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0)


def worth_compiling(device: torch.device, images: int = 0, steps: float = 0, seconds: float = 0) -> bool:
    return (
        images >= IMAGES_WORTH_COMPILING or steps >= STEPS_WORTH_COMPILING or seconds >= SECONDS_WORTH_COMPILING
    ) and can_compile(device)


def compiled_or_plain[T](function: Callable[..., T], settings: Any) -> Callable[..., T]:
    """If the compiler fails, `settings.compiled` is turned off and the run goes on without it."""
    from torch._dynamo.exc import TorchDynamoException

    compiled = torch.compile(function, dynamic=False)

    def call(*arguments: Any) -> T:
        if settings.compiled:
            try:
                return compiled(*arguments)
            except TorchDynamoException as error:
                log.warning("torch.compile failed (%s), so the run goes on without it", type(error).__name__)
                settings.compiled = False
        return function(*arguments)

    return call
