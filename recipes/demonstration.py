"""`demo`: `auto` and the shipped weights beside the baselines, each on forgeries of what it is for."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from ..benchmarks import benchmark, leaderboard
from ..benchmarks.leaderboards.publishing import MAIN_FILES
from ..benchmarks.leaderboards.ranking import Board
from ..datamodules import Manifest, forge_data
from ..datamodules.common.files import PathLike, write_file
from ..datamodules.common.outputs import OutputFolder
from ..datamodules.common.progress import log
from ..zoo.registry import shipped_names
from ..zoo.weights.loading import load_shipped
from .prediction import predict

_PREDICTED = 8
_LIBRARY_SAMPLES = {
    "photos": ("sklearn", "datasets/images", ("china.jpg", "flower.jpg")),
    "faces": ("matplotlib", "mpl-data/sample_data", ("grace_hopper.jpg",)),
}
"""Pictures that come with libraries we need anyway. scikit-learn's are CC BY 2.0; the portrait is public domain."""


def _forgeries(subject: str, pages: int, out: Path) -> Manifest:
    if subject == "documents":
        return forge_data(f"render:{pages}", subject, out / subject, variants=1, overwrite=True)
    package, folder, names = _LIBRARY_SAMPLES[subject]
    sources = out / f"sample-{subject}"
    for name in names:
        if not (sources / name).exists():
            write_file(sources / name, files(package).joinpath(folder, name).read_bytes())
    return forge_data(sources, subject, out / subject, variants=4 // len(names), quick=True, overwrite=True)


def demo(out: PathLike = "demo", pages: int = 10) -> list[Board]:
    """Forge, compare and predict. The pages to open are `site/index.html` and `predictions/report.html`."""
    out, results = Path(out), []
    OutputFolder(out / "site", "leaderboard").check(*MAIN_FILES)
    shipped = load_shipped()
    # It does not look for retouching, and its networks for photographs may need a download.
    for_auto = ("documents", "photos") if len(shipped) == len(shipped_names()) else ("documents",)
    for subject in ("documents", *_LIBRARY_SAMPLES):
        models: dict[str, Any] = {name: detector for name, detector in shipped.items() if detector.subject == subject}
        if models:
            models = {"auto": "auto", **models} if subject in for_auto else models
            log.info("Comparing %s on forged %s", ", ".join(models), subject)
            data, baselines = _forgeries(subject, pages, out / "data"), {"ela": "ela", "all-forged": "all-forged"}
            results += benchmark(data, models | baselines, out=out / "results").paths
    predict("auto", sorted((out / "data" / "documents" / "images").iterdir())[:_PREDICTED], out / "predictions")
    return leaderboard(results, out / "site")
