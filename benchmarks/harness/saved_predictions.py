"""Maps and scores that another tool saved."""

import functools
import io
import json
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import find_files, read_bytes
from ...datamodules.common.hashing import content_hashes, digest
from ...datamodules.images.decoding import opened
from ...datamodules.layouts.tree import bare_stem, pair, stem
from ...datamodules.manifests.rows import IMAGE_COLUMNS
from ...datamodules.manifests.samples import Sample
from ...datamodules.manifests.tables import csv_rows, jsonl_rows
from ...zoo.prediction import Prediction

_NAME_COLUMNS = ("image_id", "id", *IMAGE_COLUMNS)
_SCORE_COLUMNS = ("score", "prob", "probability")
_MAP_KEYS = ("map", "heatmap", "mask", "pred", "arr_0")


def _read_map(path: Path) -> tuple[np.ndarray, float | None]:
    """The stored (H, W) values, and the score if the file holds one."""
    data, score = read_bytes(path), None
    if path.suffix.lower() == ".png":
        with opened(data, path) as image:
            values = np.asarray(image if len(image.getbands()) == 1 and image.mode != "P" else image.convert("RGB"))
        if values.ndim == 3 and np.ptp(values, axis=2).any():
            raise FileError(path, "is a colour picture of a map; save the probabilities in grey")
        return values[..., 0] if values.ndim == 3 else values, None
    try:
        values = np.load(io.BytesIO(data), allow_pickle=False)
        if not isinstance(values, np.ndarray):
            key = values.files[0] if len(values.files) == 1 else next(key for key in _MAP_KEYS if key in values)
            values, score = values[key], values["score"].item() if "score" in values else None
    except (ValueError, OSError, EOFError, StopIteration, zipfile.BadZipFile) as error:
        raise FileError(path, "not a NumPy array of numbers; in an .npz with several, call it `map`") from error
    values = values if values.ndim == 2 else values.squeeze()
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise FileError(path, f"holds {values.dtype} of shape {values.shape}; save one number for each pixel")
    return values, score


def _tail(depth: int) -> Callable[[Path], tuple[str, ...]]:
    return lambda path: (*path.parts[:-1][-depth:], stem(path))


def _match(samples: Sequence[Sample], names: Sequence[str]) -> dict[str, str]:
    """By sample id, the name that stands for it: the same path or the same stem, where that is certain."""

    def as_path(name: str) -> Path:
        # A made-up suffix keeps pages of a file apart, and the dots in a name that has no suffix.
        name = re.sub(r"\.(jpe?g|png|tiff?|webp|bmp|gif|avif|hei[cf]|pdf|np[yz])(#1)?(?=#|$)", "", name, flags=re.I)
        return Path(name.replace("\\", "/") + ".x")

    theirs = {name: as_path(name) for name in names}
    found = {sample.id: sample.id for sample in samples if sample.id in theirs}
    ours = {sample.id: as_path(sample.id) for sample in samples if sample.id not in found}
    # Numbered, because two names can reduce to one path and must then stay in doubt.
    left = {Path(f"{n}", path.relative_to(path.anchor)): key for n, (key, path) in enumerate(ours.items())}
    right = {
        Path(f"-{n}", path.relative_to(path.anchor)): key
        for n, (key, path) in enumerate(theirs.items())
        if key not in found
    }
    pairs = pair(list(left), list(right), _tail(3), _tail(2), _tail(1), stem, bare_stem)
    return found | {left[one]: right[other] for one, other in pairs.items()}


class SavedPredictions:
    """A folder of maps named after their images, a `scores.csv`, both, or what `forgeryzoo predict` wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder if folder.is_dir() else folder.parent
        self.scores: dict[str, float] = {}
        self.maps: dict[str, Path] = {}
        self.threshold = 0.5
        if not folder.exists():
            raise FileError(folder, "no such folder; check --predictions NAME=DIR")
        if (folder / "predictions.jsonl").exists():
            self._read_ours(folder / "predictions.jsonl")
            return
        paths = find_files(folder, frozenset((".png", ".npy", ".npz")))
        self.maps = {path.relative_to(folder).as_posix(): path for path in paths}
        if (table := folder if folder.is_file() else folder / "scores.csv").exists():
            self._read_scores(table)
        if not self.maps and not self.scores:
            raise FileError(folder, "holds no .png, .npy or .npz maps and no scores.csv")

    def _read_ours(self, path: Path) -> None:
        for _, row in jsonl_rows(path):
            if "score" in row:
                name = f"{row['image']}#{row['page']}"
                self.scores[name], self.threshold = row["score"], row.get("threshold", 0.5)
                self.maps.update({name: self.folder / row["heatmap"]} if row["heatmap"] else {})

    def _read_scores(self, path: Path) -> None:
        thresholds = set()
        for number, row in csv_rows(path, _NAME_COLUMNS):
            name, score = (
                next((row[key] for key in keys if key in row), "") for keys in (_NAME_COLUMNS, _SCORE_COLUMNS)
            )
            try:
                value = float(score.replace(",", "."))
                thresholds.add(float((row.get("threshold") or "0.5").replace(",", ".")))
            except ValueError as error:
                raise FileError(path, f"line {number}: `score` or `threshold` is missing or not a number") from error
            if not 0 <= value <= 1 or name in self.scores or len(thresholds) > 1:
                raise FileError(path, f"line {number}: give each image one score from 0 to 1, and all one threshold")
            self.scores[name] = value
        self.threshold = thresholds.pop() if thresholds else 0.5

    @functools.cached_property
    def _binary(self) -> bool:
        """Whether whole numbers mean 0 and 1. One file cannot tell that from a very faint map; all together can."""
        return all(_read_map(path)[0].max() <= 1 for path in self.maps.values())

    def assign(self, samples: Sequence[Sample]) -> str:
        """Find each sample's map and score. Returns a digest of them."""
        self._map_of = {key: self.maps[name] for key, name in _match(samples, list(self.maps)).items()}
        self._score_of = {key: self.scores[name] for key, name in _match(samples, list(self.scores)).items()}
        hashes = content_hashes(map(str, self.maps.values()))
        maps = {name: hashes.get(str(path)) for name, path in self.maps.items()}
        return digest(json.dumps([maps, self.scores, self.threshold], sort_keys=True).encode())

    def _heatmap(self, path: Path, shape: tuple[int, int]) -> tuple[np.ndarray, float | None]:
        values, score = _read_map(path)
        whole = values.dtype.kind in "iu" and not self._binary
        heatmap = values.astype(np.float32) / ((65535 if values.dtype == np.uint16 else 255) if whole else 1)
        if not (heatmap.min() >= 0 and heatmap.max() <= 1 and 0 <= (score or 0) <= 1):
            raise FileError(path, "holds values outside 0 to 1; save probabilities")
        if heatmap.shape == shape[::-1] != shape:
            raise FileError(path, "has its image's width and height swapped; save maps upright")
        return heatmap if heatmap.shape == shape else cv2.resize(heatmap, shape[::-1]).clip(0, 1), score

    def predict(self, sample: Sample, shape: tuple[int, int]) -> Prediction:
        """A map of another size is resized bilinearly. Without a score, the map's maximum serves."""
        for what, offered, found in (("map", self.maps, self._map_of), ("score", self.scores, self._score_of)):
            if offered and sample.id not in found:
                raise FileError(self.folder, f"has no single {what} for {sample.id}; every sample needs one")
        heatmap, stored = self._heatmap(self._map_of[sample.id], shape) if self.maps else (None, None)
        score: Any = self._score_of.get(sample.id, stored)
        return Prediction(float(np.max(heatmap) if score is None else score), heatmap, self.threshold)  # type: ignore[arg-type]
