"""`demo`: the shipped weights beside the baselines, each on forgeries of what it is for."""

import shutil
from importlib.resources import files
from pathlib import Path

from ..benchmarks import benchmark, leaderboard
from ..benchmarks.leaderboards.ranking import Board
from ..datamodules import Manifest, forge_data
from ..datamodules.common.errors import FileError
from ..datamodules.common.files import PathLike, write_file
from ..datamodules.common.progress import log
from ..zoo.weights.loading import load_shipped
from .prediction import predict

_MARK = ".forgeryzoo-demo"
_PARTS = ("data", "results", "site", "predictions")
_PREDICTED = 8
_LIBRARY_SAMPLES = {
    "photos": ("sklearn", "datasets/images", ("china.jpg", "flower.jpg")),
    "faces": ("matplotlib", "mpl-data/sample_data", ("grace_hopper.jpg",)),
}
"""Pictures that come with libraries we need anyway. scikit-learn's are CC BY 2.0; the portrait is public domain."""


def _forgeries(subject: str, pages: int, out: Path) -> Manifest:
    if subject == "documents":
        return forge_data(f"render:{pages}", subject, out / subject, variants=1)
    package, folder, names = _LIBRARY_SAMPLES[subject]
    sources = out / f"sample-{subject}"
    for name in names:
        write_file(sources / name, files(package).joinpath(folder, name).read_bytes())
    return forge_data(sources, subject, out / subject, variants=4 // len(names), quick=True)


def demo(out: PathLike = "demo", pages: int = 10) -> list[Board]:
    """Forge, compare and predict. The pages to open are `site/index.html` and `predictions/report.html`."""
    out = Path(out)
    if not (out / _MARK).exists() and any((out / part).exists() for part in _PARTS):
        raise FileError(out, "holds folders that the demo would replace; choose another --out")
    write_file(out / _MARK, "")
    for part in _PARTS:
        shutil.rmtree(out / part, ignore_errors=True)
    shipped = load_shipped()
    for subject in ("documents", *_LIBRARY_SAMPLES):
        models = {name: detector for name, detector in shipped.items() if detector.subject == subject}
        if models:
            log.info("Comparing %s on forged %s", " and ".join(models), subject)
            data = _forgeries(subject, pages, out / "data")
            benchmark(data, {**models, "ela": "ela", "all-forged": "all-forged"}, out=out / "results")
    predict("diffnet", sorted((out / "data" / "documents" / "images").iterdir())[:_PREDICTED], out / "predictions")
    return leaderboard(out / "results", out / "site")
