"""What a model says of the stored pages. After replacing shipped weights: `python tests/stored_outputs.py NAME`."""

import sys
from pathlib import Path

import numpy as np

from forgeryzoo import zoo

STORED = Path(__file__).parent / "stored"


def outputs_of(detector):
    """Scores, and every third pixel of each map, which meets every place in a JPEG block."""
    outputs = {}
    for page in sorted((STORED / "pages").iterdir()):
        prediction = detector.detect(page)
        outputs[f"{page.stem} score"] = np.float64(prediction.score)
        if prediction.heatmap is not None:
            outputs[f"{page.stem} map"] = prediction.heatmap[::3, ::3].astype(np.float16)
    return outputs


def gap(detector, stored, reduce=np.max):
    """The largest difference from stored outputs or, with `np.mean`, the mean one."""
    found, wanted = outputs_of(detector), np.load(stored)
    assert found.keys() == wanted.keys()
    return reduce([reduce(np.abs(found[key] - wanted[key].astype(float))) for key in found])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        detector = zoo.load(name, device="cpu", precision="float32")
        np.savez_compressed(STORED / "shipped" / f"{name}.npz", **outputs_of(detector))
