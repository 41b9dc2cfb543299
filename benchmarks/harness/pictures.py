"""Pictures of the same few images for every model."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ...datamodules.images.overlay import overlay
from ...datamodules.manifests.samples import Example
from ...zoo.prediction import Prediction
from ..metrics.examples import picture_name
from ..metrics.records import Record, as_scored

_LONGEST, _SMALLEST_CLOSE_UP = 1024, 320


def pick_examples(records: Sequence[Record], count: int) -> list[Record]:
    """By content alone, so that no model is flattered and separate runs agree. Every fourth is authentic."""
    ordered = sorted({record["truth"]: record for record in records}.values(), key=lambda record: record["truth"])
    forged, authentic = ([record for record in ordered if record["label"] == label] for label in (1, 0))
    clean = authentic[: max(count // 4, count - len(forged))]
    return forged[: count - len(clean)] + clean


def _close_up(mask: np.ndarray | None) -> tuple[slice, ...] | None:
    """A square around the largest forged region, if that would be hard to see in the whole image."""
    if mask is None or not mask.any():
        return None
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]
    left, top, width, height, _ = map(int, stats[stats[:, cv2.CC_STAT_AREA].argmax()])
    side = max(2 * width, 2 * height, _SMALLEST_CLOSE_UP)
    if side > 0.6 * max(mask.shape):
        return None
    centres = zip((top + height // 2, left + width // 2), mask.shape, strict=True)
    starts = [max(min(centre - side // 2, length - side), 0) for centre, length in centres]
    return tuple(slice(start, start + side) for start in starts)


def pictures(record: Record, example: Example, prediction: Prediction) -> Iterator[tuple[str, bytes]]:
    """By name, JPEGs of the image, its truth and the model's map."""
    heatmap, mask = as_scored(prediction).heatmap, example.mask
    shown = {"image": (None, None), "truth": (None, mask), "map": (heatmap, mask)}
    for close_up, part in enumerate(filter(None, (np.s_[:, :], _close_up(mask)))):
        for shows, layers in shown.items():
            pixels, heat, outline = (None if x is None else x[part].copy() for x in (example.page.pixels, *layers))
            assert pixels is not None
            if shows == "truth" and outline is not None:
                pixels[outline] = pixels[outline] // 2 + np.uint8([0, 55, 127])
            yield picture_name(record, shows, bool(close_up)), overlay(pixels, heat, outline, _LONGEST)
