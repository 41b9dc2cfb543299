"""A run's training curves, as a picture."""

import io
from collections import defaultdict
from typing import Any

from lightning import Callback, Trainer
from matplotlib.figure import Figure

_PANELS = {"Loss": {"train/loss": "training", "val/loss": "validation"}, "Validation score": {"val/score": "score"}}


class Curves(Callback):
    """Keeps its points in the checkpoints, so a resumed run has them all."""

    def __init__(self) -> None:
        self._points: dict[str, dict[int, float]] = defaultdict(dict)

    def _note(self, trainer: Trainer, *names: str) -> None:
        for name in trainer.callback_metrics.keys() & names:
            self._points[name][trainer.global_step] = float(trainer.callback_metrics[name])

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step % 10 == 0:  # the logger waits for a GPU at these steps anyway
            self._note(trainer, "train/loss")

    def on_validation_end(self, trainer: Trainer, detector: Any) -> None:
        self._note(trainer, "val/loss", "val/score")

    def state_dict(self) -> dict[str, Any]:
        return dict(self._points)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._points.update(state_dict)

    def png(self) -> bytes:
        figure = Figure((9, 3.4), layout="constrained")
        for axes, (title, lines) in zip(figure.subplots(1, len(_PANELS)), _PANELS.items(), strict=True):
            for name, label in lines.items():
                points = self._points[name]
                axes.plot(list(points), list(points.values()), marker="o" if "val" in name else "", label=label)
            axes.set(title=title, xlabel="Step")
            axes.grid(alpha=0.25)
        figure.axes[0].legend()
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        return picture.getvalue()
