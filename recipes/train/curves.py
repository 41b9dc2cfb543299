"""A run's training curves, as a picture."""

import csv
import io
from pathlib import Path

from matplotlib.figure import Figure

_PANELS = {"Loss": {"train/loss": "training", "val/loss": "validation"}, "Validation score": {"val/score": "score"}}


def training_curves(logs: Path) -> bytes:
    """A PNG from the CSV logs below a folder. Where a resumed run repeated steps, its values count."""
    rows: list[dict[str, str]] = []
    for path in sorted(logs.glob("*/metrics.csv"), key=lambda path: (len(str(path)), path)):
        with path.open(newline="") as file:
            rows += csv.DictReader(file)
    figure = Figure((9, 3.4), layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(1, len(_PANELS)), _PANELS.items(), strict=True):
        for column, label in lines.items():
            points = dict(sorted({int(row["step"]): float(row[column]) for row in rows if row.get(column)}.items()))
            axes.plot(list(points), list(points.values()), marker="o" if "val" in column else "", label=label)
        axes.set(title=title, xlabel="Step")
        axes.grid(alpha=0.25)
    figure.axes[0].legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
