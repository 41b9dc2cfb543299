"""The metrics as one torchmetrics Metric, for the harness and for loops of your own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ..datamodules.errors import UserError, choose
from ..zoo.prediction import Prediction
from .formulas import COMMON, evaluate
from .protocols import PROTOCOLS, Protocol
from .records import Record, as_rows, measure


class ForgeryMetrics(Metric):
    """Its state is one row of numbers for each image, so batching, order and devices change nothing."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, protocol: str | Protocol = "native", **options: Any) -> None:
        super().__init__(**options)
        self.protocol = choose("protocol", protocol, PROTOCOLS) if isinstance(protocol, str) else protocol
        self.names = [*COMMON, *self.protocol.extra_metrics]
        self.add_state("rows", [], dist_reduce_fx="cat")

    def update(self, *images: Record) -> None:
        """Add images that are already scored; `add` scores one."""
        self.rows.append(torch.from_numpy(as_rows(images)).to(self.device))

    def add(self, prediction: Prediction, mask: np.ndarray | None = None, forged: bool | None = None) -> None:
        """Score one image against its (H, W) mask, where empty means authentic, or against its label alone."""
        if mask is None and forged is None:
            raise UserError("give the image's mask, or whether it is forged")
        if mask is None and not forged and prediction.heatmap is not None:
            mask = np.zeros(prediction.heatmap.shape, bool)
        mask = None if mask is None else np.asarray(mask) != 0
        self.update(measure([prediction], [mask], bool(np.any(mask) if forged is None else forged), self.protocol))

    def table(self) -> np.ndarray:
        return dim_zero_cat(self.rows).cpu().numpy()

    def compute(self) -> dict[str, Tensor]:
        """NaN stands for "n/a"."""
        return {name: torch.tensor(values[0]) for name, values in evaluate(self.table(), self.names).items()}

    @classmethod
    def of(cls, records: Sequence[Record], protocol: Protocol, names: Sequence[str] | None = None) -> "ForgeryMetrics":
        """Over records that are complete on this process."""
        metrics = cls(protocol, sync_on_compute=False)
        metrics.names = list(names or metrics.names)
        metrics.update(*records)
        return metrics
