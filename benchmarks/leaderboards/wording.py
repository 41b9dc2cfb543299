"""What each metric means, in words that a stranger to the field can follow."""

from collections.abc import Sequence

import numpy as np

from ..metrics.formulas import LOWER_IS_BETTER, evaluate
from ..metrics.records import Record, as_rows, mask_area

_WORDS = {"f1": "F1", "auc": "AUC", "ap": "AP", "iou": "IoU", "eer": "EER", "5": "5% false alarms"}
_HEADINGS = {
    "image_recall": "Forgeries flagged",
    "false_alarm_regions": "Authentic with any region",
    "cannot_judge_rate": "Cannot judge",
}
MEANINGS = {
    "pixel_f1": "How well the marked region overlaps the true one, averaged over forged images.",
    "pixel_f1_pooled": "Overlap of marked and forged pixels over all forged images at once, so large edits count more.",
    "pixel_iou": "The area both marked and forged, over the area that is either, averaged over forged images.",
    "pixel_auc": "How often a forged pixel scores above a clean pixel of the same image.",
    "pixel_ap": "The share of marked pixels that are forged, averaged over all thresholds and forged images.",
    "image_auc": "How often a forged image scores above an authentic one.",
    "image_ap": "The share of flagged images that are forged, averaged over all thresholds.",
    "image_f1": "The balance of forgeries found and flags that are right.",
    "image_accuracy": "The share of images judged rightly.",
    "image_precision": "The share of flagged images that are forged.",
    "image_recall": "The share of forged images that are flagged.",
    "image_eer": "The error rate at the threshold where misses and false alarms are equally frequent.",
    "image_recall_at_5": "The share of forgeries flagged at a threshold that flags at most 5% of authentic images.",
    "image_calibration_error": "The mean gap between a score and how often images with that score are forged.",
    "false_alarm_rate": "The share of authentic images that are flagged.",
    "false_alarm_area": "The share of an authentic image's pixels that are marked, on average.",
    "false_alarm_regions": "The share of authentic images on which any region is marked.",
    "cannot_judge_rate": "The share of images that the model declines to judge. They count as not flagged.",
    "pixel_f1_all": "Pixel F1 averaged over all images, where an authentic one scores 0.",
    "pixel_iou_all": "Pixel IoU averaged over all images, where an authentic one scores 0.",
    "pixel_f1_pooled_all": "Overlap of marked and forged pixels over all images at once, authentic ones included.",
    "pixel_iou_pooled_all": "The area both marked and forged, over the area that is either, in all images at once.",
    "pixel_iou_pooled": "The area both marked and forged, over the area that is either, in all forged images at once.",
    "pixel_precision": "The share of marked pixels that are forged, averaged over forged images.",
    "pixel_recall": "The share of forged pixels that are marked, averaged over forged images.",
    "pixel_f1_harmonic": "The harmonic mean of pixel precision and pixel recall.",
    "pixel_f1_permuted": "Pixel F1 of the map or its complement, whichever is better, away from the mask's edge.",
    "pixel_f1_best": "The permuted F1 at the best threshold for each image, which is chosen with the truth at hand.",
    "patch_f1": "Pixel F1 averaged over the patches that hold an edit.",
    "patch_iou": "Pixel IoU averaged over the patches that hold an edit.",
    "image_balanced_accuracy": "The mean of the shares of forged and of authentic images judged rightly.",
}
_HALF_THE_STORY = "Flagging everything scores 1 and flagging nothing 0, so read it beside {}."
_WITHOUT_A_LEVEL = {
    **dict.fromkeys(("image_recall", "pixel_recall"), _HALF_THE_STORY.format("the false alarms")),
    **{name: _HALF_THE_STORY.format("the forgeries flagged") for name in MEANINGS if name.startswith("false_alarm")},
    "image_calibration_error": "Giving every image the set's share of forgeries scores 0, and finds nothing.",
    "cannot_judge_rate": "A model that judges every image scores 0.",
}
_NEAREST = dict.fromkeys(("pixel_f1_permuted", "pixel_f1_best", "patch_f1"), "pixel_f1") | {"patch_iou": "pixel_iou"}


def heading(metric: str) -> str:
    words = _HEADINGS.get(metric) or " ".join(_WORDS.get(word, word) for word in metric.split("_"))
    return words[0].upper() + words[1:]


def _all_flagged(record: Record) -> Record:
    blind = {"label": record["label"], "score": 1, "flagged": 1}
    if "tp" not in record:
        return blind
    counts = {"tp": record["tp"] + record["fn"], "fp": record["fp"] + record["tn"], "fn": 0, "tn": 0}
    return blind | counts | {"auc": 0.5, "ap": mask_area(record)}


def chance_levels(records: Sequence[Record], metrics: Sequence[str]) -> dict[str, float]:
    """What a model that knows nothing scores on these images, for the metrics of which that can be said."""
    names = {name: _NEAREST.get(name, name) for name in metrics if name not in _WITHOUT_A_LEVEL}
    values = evaluate(as_rows(list(map(_all_flagged, records))), set(names.values()))
    share = float(np.mean([record["label"] for record in records]))
    special = {"image_accuracy": max(share, 1 - share), "image_recall_at_5": 0.05}
    return {name: special.get(name, float(values[stand_in][0])) for name, stand_in in names.items()}


def explanation(metric: str, chance: float | None) -> str:
    """Its meaning, its direction and its chance level."""
    direction = "Lower is better." if metric in LOWER_IS_BETTER else "Higher is better."
    about = "about " if metric in _NEAREST else ""
    level = _WITHOUT_A_LEVEL.get(metric) or f"A model that knows nothing scores {about}{chance:.3f}."
    return f"{MEANINGS[metric]} {direction} {level}"
