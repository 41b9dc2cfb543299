"""A submission to MediaEval SynthIM."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..datamodules.common.errors import FileError, UserError
from ..datamodules.common.files import replacing
from ..datamodules.common.outputs import OutputFolder, claim_file
from ..zoo.prediction import PIXEL_THRESHOLD, Prediction

_MARK = b"written by forgeryzoo"


def _is_ours(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == _MARK


def _table(rows: list[list[object]], columns: int) -> str:
    text = io.StringIO()
    header: list[object] = ["image_id", "prob", "label", "threshold", "loc_threshold"]
    csv.writer(text).writerows(row[:columns] for row in (header, *rows))
    return text.getvalue()


@contextmanager
def synthim_submission(folder: Path, team: str) -> Iterator[Callable[[Path, Prediction], None]]:
    """Yields a function that adds one image. The files are written when the block ends."""
    if not re.fullmatch(r"[\w-]+", team):
        raise UserError(f"--synthim '{team}': a team's name holds letters, digits, _ and - only")
    rows: dict[str, list[object]] = {}
    output, detection = OutputFolder(folder, "synthim"), io.BytesIO()
    output.check("scores.csv", f"{team}_open.zip")
    maps = claim_file(folder / f"{team}_localization_masks.zip", (), _is_ours)  # too large to hold in memory
    with replacing(maps) as scratch, zipfile.ZipFile(scratch, "w") as masks:
        masks.comment = _MARK

        def add(image: Path, prediction: Prediction) -> None:
            # The organisers match on the exact name, so one that a spreadsheet would run cannot be escaped.
            if image.stem in rows or image.name[0] in "=+-@":
                raise FileError(image, "a submission needs single pages with distinct, plain names; rename it")
            rows[image.stem] = [
                image.name,
                prediction.score,
                int(prediction.forged),
                prediction.threshold,
                PIXEL_THRESHOLD,
            ]
            if prediction.heatmap is not None:
                content = io.BytesIO()
                np.savez_compressed(content, prediction.heatmap.astype(np.float16))
                masks.writestr(zipfile.ZipInfo(f"{image.stem}.npz"), content.getvalue())

        yield add
    output.write("scores.csv", _table(list(rows.values()), 5))
    with zipfile.ZipFile(detection, "w") as archive:
        archive.writestr(zipfile.ZipInfo(f"{team}_open.csv"), _table(list(rows.values()), 4))
    output.write(f"{team}_open.zip", detection.getvalue())
    output.finish(stale=lambda name: False)  # another team's name is another submission
