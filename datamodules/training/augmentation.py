"""Albumentations, offline and reproducible."""

import os
import random
from typing import Any
from unittest.mock import patch

import numpy as np

with patch.dict(os.environ, NO_ALBUMENTATIONS_UPDATE="1"):  # or importing it calls home
    import albumentations as A

__all__ = ["A", "augment"]


def augment(pipeline: A.Compose, rng: np.random.Generator, **targets: np.ndarray) -> dict[str, Any]:
    """Apply a pipeline with our generator, so that no two workers repeat each other."""
    pipeline.set_random_state(rng, random.Random(int(rng.integers(2**63))))
    return pipeline(**targets)
