"""Maps and scores that another tool saved."""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ....datamodules.common.errors import FileError, UserError
from ....datamodules.common.files import PathLike, find_files
from ....datamodules.common.hashing import content_hashes, digest
from ....datamodules.images.masks import same_proportions
from ....datamodules.images.reading import read_page
from ....datamodules.manifests.choices import split_options
from ....datamodules.manifests.columns import IMAGE_COLUMNS
from ....datamodules.manifests.samples import Sample
from ....datamodules.manifests.tables import as_number, csv_rows, jsonl_rows
from ....zoo.prediction import Prediction
from .maps import FITS, Shape, are_stretched, image_within, read_map, resized, whole_scale
from .names import match

_NAME_COLUMNS = (*IMAGE_COLUMNS, "image_id", "id")  # beside a file's name, `id` is often the row's number
_SCORE_COLUMNS = ("score", "prob", "probability")
_MAPS_SURVEYED = 100


class SavedPredictions:
    """A folder of maps named after their images, a `scores.csv`, both, or what `forgeryzoo predict` wrote."""

    def __init__(self, folder: PathLike) -> None:
        given, self.options = split_options(folder, {"fit": FITS, "scale": None})
        if not 0 < as_number(self.options.get("scale", "1")) < np.inf:
            raise UserError(f"{folder}: `scale` is the value that means 1, such as 255")
        self.folder = path if (path := Path(given)).is_dir() else path.parent
        self.maps: dict[str, Path] = {}
        self.threshold = 0.5
        self._scores: list[dict[str, float]] = []
        """By each column that may name the images."""
        self._obstacles: dict[str, str] = {}
        if not path.exists():
            raise FileError(path, "no such folder; check --predictions NAME=DIR")
        if (ours := path if path.suffix.lower() == ".jsonl" else path / "predictions.jsonl").exists():
            self._read_ours(ours)
            return
        if path.is_dir():
            files = find_files(path, frozenset((".png", ".tif", ".tiff", ".npy", ".npz")))
            self.maps = {file.relative_to(path).as_posix(): file for file in files}
        if table := path if path.is_file() else next(path.glob("scores.csv", case_sensitive=False), None):
            self._read_scores(table)
        if not self.maps and not self._scores:
            raise FileError(path, "holds no .png, .tif, .npy or .npz maps and no scores.csv")

    def _read_ours(self, path: Path) -> None:
        self._scores = [{}]
        for _, row in jsonl_rows(path):
            if "score" in row:
                name = f"{row['image']}#{row['page']}"
                self._scores[0][name], self.threshold = row["score"] or 0.0, row.get("threshold", self.threshold)
                self.maps.update({name: self.folder / row["heatmap"]} if row["heatmap"] else {})
                if row.get("verdict") == "cannot judge":
                    self._obstacles[name] = row.get("reason") or "cannot judge"

    def _read_scores(self, path: Path) -> None:
        thresholds: set[float] = set()
        columns: dict[str, list[tuple[str, float]]] = {key: [] for key in _NAME_COLUMNS}
        for number, row in csv_rows(path, _NAME_COLUMNS):
            score = as_number(next((row[key] for key in _SCORE_COLUMNS if key in row), ""))
            thresholds.add(threshold := as_number(row.get("threshold") or "0.5"))
            if np.isnan(score + threshold):
                raise FileError(path, f"line {number}: `score` or `threshold` is missing or not a number")
            if not (0 <= score <= 1 and 0 <= threshold <= 1) or len(thresholds) > 1:
                raise FileError(path, f"line {number}: give each image one score from 0 to 1, and all one threshold")
            for key in columns.keys() & row.keys():
                columns[key].append((row[key], score))
        for rows in filter(None, columns.values()):
            if not self._scores and len(dict(rows)) < len(rows):
                repeated = Counter(name for name, _ in rows).most_common(1)[0][0]
                raise FileError(path, f"gives '{repeated}' several scores; name each image once, with its folder")
            self._scores.append(dict(rows))
        if not thresholds:
            raise FileError(path, "has no rows below its header; save the scores again")
        self.threshold = thresholds.pop()

    def assign(self, samples: Sequence[Sample]) -> str:
        """Find each sample's map and score. Returns a digest of them."""
        self._samples = samples
        self._map_of = {key: self.maps[name] for key, name in match(samples, self.maps, self.folder).items()}
        self._score_of: dict[str, float] = {}
        self._obstacle_of: dict[str, str] = {}
        for scores in self._scores:  # a later column serves only if the one before names none of the images
            if not self._score_of:
                names = match(samples, scores, self.folder)
                self._score_of = {key: scores[name] for key, name in names.items()}
                self._obstacle_of = {
                    key: self._obstacles[name] for key, name in names.items() if name in self._obstacles
                }
        self._scale = functools.cache(functools.partial(whole_scale, self._map_of.values()))
        self._stretched = functools.cache(lambda: are_stretched(itertools.islice(self._misfits(), _MAPS_SURVEYED)))
        hashes = content_hashes(map(str, self.maps.values()))
        maps = {name: hashes.get(str(path)) for name, path in self.maps.items()}
        described = [maps, self._scores, self.threshold, self._obstacles, self.options]
        return digest(json.dumps(described, sort_keys=True).encode())

    def _probabilities(self, path: Path) -> tuple[np.ndarray, float | None]:
        values, score = read_map(path)
        scale = as_number(self.options.get("scale", "0")) or (
            self._scale(values.dtype) if values.dtype.kind in "iu" else 1
        )
        heatmap = values.astype(np.float32) / np.float32(scale)
        if not (heatmap.min() >= 0 and heatmap.max() <= 1 and 0 <= (score or 0) <= 1):
            raise FileError(path, "holds values outside 0 to 1; save probabilities, or add @scale=N")
        return heatmap, score

    def _misfits(self) -> Iterator[tuple[np.ndarray, Shape]]:
        """Maps whose proportions are not their image's. Those of forgeries come first, as they flag the most."""
        for sample in sorted((s for s in self._samples if s.id in self._map_of), key=lambda s: not s.forged):
            with suppress(FileError):  # reported in its own turn
                heatmap, image = (
                    self._probabilities(self._map_of[sample.id])[0],
                    read_page(sample.image, sample.page).shape,
                )
                if not same_proportions(heatmap.shape, image):
                    yield heatmap, image

    def _heatmap(self, sample: Sample, shape: Shape) -> tuple[np.ndarray, float | None]:
        heatmap, score = self._probabilities(path := self._map_of[sample.id])
        if heatmap.shape == shape and "fit" not in self.options:
            return heatmap, score
        image, fit = (
            read_page(sample.image, sample.page).shape,
            self.options.get("fit"),
        )  # a protocol may change `shape`
        if heatmap.shape == image[::-1] != image:
            raise FileError(path, "has its image's width and height swapped; save maps upright")
        sizes = f"is {heatmap.shape[1]}x{heatmap.shape[0]} and its image {image[1]}x{image[0]}"
        if fit is None and not same_proportions(heatmap.shape, image) and not self._stretched():
            settle = "add @fit=stretch to the folder's name, or for a padded image @fit=crop, letterbox or centre"
            raise FileError(path, f"{sizes}; {settle}")
        if (part := image_within(heatmap.shape, image, fit or "stretch")) is None:
            raise FileError(path, f"{sizes}, so it cannot be cropped to it; try @fit=letterbox")
        return resized(heatmap[part], shape), score

    def predict(self, sample: Sample, shape: Shape) -> Prediction:
        """A map of another size is resized bilinearly. Without a score, the map's maximum serves."""
        if (obstacle := self._obstacle_of.get(sample.id)) and sample.id not in self._map_of:
            blank = np.zeros(shape, np.float32) if self.maps else None
            return Prediction(self._score_of[sample.id], blank, self.threshold, obstacle=obstacle)
        for what, offered, found in (("map", self.maps, self._map_of), ("score", self._scores, self._score_of)):
            if offered and sample.id not in found:
                count = sum(other.id not in found for other in self._samples)
                raise FileError(
                    self.folder, f"has no single {what} for {sample.id} ({count} in all); every sample needs one"
                )
        heatmap, stored = self._heatmap(sample, shape) if self.maps else (None, None)
        score = self._score_of.get(sample.id, stored)
        score = np.max(heatmap) if score is None and heatmap is not None else score
        return Prediction(float(score or 0), heatmap, self.threshold, obstacle=obstacle)
