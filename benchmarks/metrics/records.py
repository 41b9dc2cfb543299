"""The one small record kept of each image. Every figure derives from these."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...datamodules.common.errors import UserError
from ...zoo.prediction import Prediction
from ..protocols.named import Protocol
from . import pixels

Record = dict[str, Any]
"""`id`, `group`, `content`, `truth` and `label` of the sample, and whichever of COLUMNS apply to it."""

COLUMNS = (
    "label",
    "score",
    "flagged",
    "tp",
    "fp",
    "fn",
    "tn",
    "auc",
    "ap",
    "permuted_f1",
    "best_f1",
    "patches",
    "patch_f1",
    "patch_iou",
    "unjudged",
)
"""`patch_f1` and `patch_iou` are sums over the image's tampered `patches`."""


def _pixel_scores(heatmaps: list[np.ndarray], masks: list[np.ndarray], protocol: Protocol) -> Record:
    counts = [pixels.confusion(heatmap, mask) for heatmap, mask in zip(heatmaps, masks, strict=True)]
    record: Record = {name: sum(part[name] for part in counts) for name in counts[0]}
    if record["tp"] + record["fn"]:
        heatmap, mask = (parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in (heatmaps, masks))
        record |= pixels.ranking(pixels.curve(heatmap, mask))
        if protocol.ignore_band:
            record |= pixels.banded_f1(heatmap, mask)
    if protocol.patch:
        tampered = [(part["tp"], part["fp"] + part["fn"]) for part in counts if part["tp"] + part["fn"]]
        record["patches"] = len(tampered)
        record["patch_f1"] = sum(2 * hits / (2 * hits + errors) for hits, errors in tampered)
        record["patch_iou"] = sum(hits / (hits + errors) for hits, errors in tampered)
    return record


def as_scored(prediction: Prediction) -> Prediction:
    """A page that cannot be judged is flagged at no threshold, and neither is any of its pixels."""
    if prediction.obstacle is None:
        return prediction
    heatmap = None if prediction.heatmap is None else np.zeros_like(prediction.heatmap)
    return replace(prediction, score=0.0, heatmap=heatmap)


def measure(
    predictions: Sequence[Prediction], truths: Sequence[np.ndarray | None], forged: bool, protocol: Protocol
) -> Record:
    """Score one image, given a prediction and a mask for each part that the protocol made of it."""
    predictions = list(map(as_scored, predictions))
    score = max(prediction.score for prediction in predictions)
    heatmaps = [prediction.heatmap for prediction in predictions if prediction.heatmap is not None]
    masks = [mask for mask in truths if mask is not None]
    if not 0 <= score <= 1 or not all(heatmap.min() >= 0 and heatmap.max() <= 1 for heatmap in heatmaps):
        raise UserError("a score or map holds values outside 0 to 1; give probabilities")
    if any(heatmap.shape != mask.shape for heatmap, mask in zip(heatmaps, masks, strict=False)):
        raise UserError(f"a map is {heatmaps[0].shape} and its mask {masks[0].shape}; give it at the image's size")
    threshold = predictions[0].threshold if protocol.image_threshold is None else protocol.image_threshold
    record = {"label": int(forged), "score": float(score), "flagged": int(score > threshold)}
    if all(prediction.obstacle for prediction in predictions):
        record["unjudged"] = 1
    return record | (_pixel_scores(heatmaps, masks, protocol) if heatmaps and masks else {})


def as_rows(records: Sequence[Record]) -> np.ndarray:
    """(N, len(COLUMNS)) float64, with NaN for what does not apply."""
    rows = [[record.get(column, np.nan) for column in COLUMNS] for record in records]
    return np.array(rows, np.float64).reshape(len(records), len(COLUMNS))


def mask_area(record: Record) -> float:
    """The share of the image that is forged."""
    return (record["tp"] + record["fn"]) / sum(record[count] for count in ("tp", "fp", "fn", "tn"))
