"""Stand-ins for the papers' checkpoints and for a photograph, the same on every machine.

Each tensor is a function of its name in the checkpoint, its shape and one gain. The gains were chosen so that each
layer of the original network answers with values of about one, which leaves no branch silent or saturated.
"""

import functools
import zlib

import cv2
import numpy as np
import torch
from PIL import Image

_POOL = 1_000_003
# What a network computes for itself, and only happens to save.
STRUCTURE = ("num_batches_tracked", "attn_mask", "relative_position_index")


@functools.cache
def _pool():
    """Uniform on [-1, 1). Raw PCG64 output, unlike Generator's methods, is frozen across NumPy versions."""
    return ((np.random.PCG64(0).random_raw(_POOL) >> np.uint64(40)) / 2.0**23 - 1).astype(np.float32)


def _uniform(name, shape):
    start, count = zlib.crc32(name.encode()) % _POOL, int(np.prod(shape))
    head = _pool()[start : start + count]
    return np.concatenate([head, np.resize(_pool(), count - len(head))]).reshape(shape)


def tensor(name, shape, gain=0):
    """`gain` is in half powers of two."""
    if name.endswith(STRUCTURE):
        return torch.zeros(shape, dtype=torch.uint8)
    values = torch.from_numpy(_uniform(name, shape))
    if name.endswith("weight") and len(shape) > 1:
        return values.mul_(2 ** (gain / 2) * float(np.sqrt(3 / np.prod(shape[1:]))))
    if name.endswith(("weight", "running_var", "gamma", "alpha", "beta", "kernel", "logit_scale")):
        return values.mul_(0.4).add_(1)
    return values if name.endswith("coords_table") else values.mul_(0.2)


def photograph(path, height, width):
    """Blotches, edges and grain in colour."""
    coarse = cv2.resize(_uniform("blotches", (9, 11, 3)), (width, height), interpolation=cv2.INTER_NEAREST)
    pixels = 128 + 100 * coarse + 12 * _uniform("grain", (height, width, 3))
    Image.fromarray(pixels.astype(np.uint8)).save(path, quality=88)
    return path


def thinned(values):
    """At most 32 by 32 evenly spread values of a map."""
    values = np.asarray(values)
    return values[tuple(slice(None, None, -(-side // 32)) for side in values.shape)]
