"""Example pictures: a map laid over its image."""

import base64
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..datamodules.forge.painting import rescale
from ..datamodules.jpeg import encode
from .records import Record

HEAT, _TRUTH = (235, 40, 30), (0, 110, 255)


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def shrunk(array: np.ndarray, longest: int) -> np.ndarray:
    """A copy, with no side above `longest`."""
    return rescale(array, min(longest / max(array.shape[:2]), 1))


def redness(heatmap: np.ndarray, longest: int) -> np.ndarray:
    """Squared, or the low scores that fill most of a page would tint all of it."""
    return np.square(shrunk(heatmap, longest))


def overlay(
    pixels: np.ndarray, heatmap: np.ndarray | None, mask: np.ndarray | None = None, longest: int = 640
) -> bytes:
    """A JPEG with the map in red and the mask outlined in blue."""
    picture = shrunk(pixels, longest)
    if heatmap is not None:
        heat = 0.7 * redness(heatmap, longest)
        red = np.tile(np.array(HEAT * heat.shape[1], np.uint8), (len(heat), 1)).reshape(picture.shape)
        picture = cv2.blendLinear(red, picture, heat, 1 - heat)
    if mask is not None:
        around = cv2.dilate(shrunk(mask * np.uint8(255), longest), np.ones((3, 3), np.uint8))
        cv2.drawContours(picture, cv2.findContours(around, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, _TRUTH, 1)
    return encode(picture, 82, 0)


def merit(record: Record) -> tuple[str, float]:
    """How well a forged image was handled: its F1, or its score if there is no map or no mask."""
    if record.get("tp", 0) + record.get("fn", 0):
        return "F1", 2 * record["tp"] / (2 * record["tp"] + record["fp"] + record["fn"])
    return "score", record["score"]


def pick_examples(records: Sequence[Record], count: int) -> dict[str, list[Record]]:
    forged = [record for record in records if record["label"]]
    mapped = [record for record in forged if merit(record)[0] == "F1"]
    ranked = sorted(mapped or forged, key=lambda record: (-merit(record)[1], record["id"]))
    half = (len(ranked) + 1) // 2
    return {"best": ranked[:half][:count], "worst": ranked[half:][::-1][:count]}


def example_path(result: Path, kind: str, number: int) -> Path:
    """Beside the result and not in it, so that a result on private data can be published."""
    return result.with_name(result.name.removesuffix(".result.json") + ".examples") / f"{kind}-{number + 1}.jpg"
