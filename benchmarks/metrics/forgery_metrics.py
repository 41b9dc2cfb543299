"""The metrics as one torchmetrics Metric, for loops of your own."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ...datamodules.common.errors import UserError, choose
from ...zoo.prediction import Prediction, peak_score
from ..protocols.named import PROTOCOLS, Protocol
from .formulas import COMMON, evaluate
from .records import as_rows, measure


class ForgeryMetrics(Metric):
    """Its state is one row of numbers for each image, so batching, order and devices change nothing."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, protocol: str | Protocol = "native", **options: Any) -> None:
        super().__init__(**options)
        self.protocol = choose("protocol", protocol, PROTOCOLS) if isinstance(protocol, str) else protocol
        self.names = [*COMMON, *self.protocol.extra_metrics]
        self.add_state("rows", [], dist_reduce_fx="cat")
        self.reset()

    def reset(self) -> None:
        """An empty table, so that a process without images still has something to share."""
        super().reset()
        self.rows.append(torch.from_numpy(as_rows([])).to(self.device))

    def update(self, preds: Tensor, target: Tensor) -> None:
        """Probabilities and their truth: (N, H, W) or (N, 1, H, W) maps and masks, or (N,) scores and labels."""
        if preds.shape != target.shape or preds.ndim not in (1, 3, 4) or preds.shape[1:-2] not in ((), (1,)):
            raise UserError(
                f"give maps and masks of one shape, (N, H, W); got {(*preds.shape,)} and {(*target.shape,)}"
            )
        for values, truth in zip(preds.detach().float().cpu().numpy(), (target != 0).cpu().numpy(), strict=True):
            if values.ndim:
                heatmap = values.reshape(values.shape[-2:])
                self._add(Prediction(peak_score(heatmap), heatmap), truth.reshape(heatmap.shape), None)
            else:
                self._add(Prediction(float(values)), None, bool(truth))

    def add(self, prediction: Prediction, mask: np.ndarray | None = None, forged: bool | None = None) -> None:
        """Score one image against its (H, W) mask, where empty means authentic, or against its label alone."""
        self._computed, self._update_count = None, self._update_count + 1
        self._add(prediction, mask, forged)

    def _add(self, prediction: Prediction, mask: np.ndarray | None, forged: bool | None) -> None:
        if mask is None and forged is None:
            raise UserError("give the image's mask, or whether it is forged")
        if mask is None and not forged and prediction.heatmap is not None:
            mask = np.zeros(prediction.heatmap.shape, bool)
        mask = None if mask is None else np.asarray(mask) != 0
        record = measure([prediction], [mask], bool(np.any(mask) if forged is None else forged), self.protocol)
        self.rows.append(torch.from_numpy(as_rows([record])).to(self.device))

    def table(self) -> np.ndarray:
        return dim_zero_cat(self.rows).cpu().numpy()

    def compute(self) -> dict[str, Tensor]:
        """NaN stands for "n/a"."""
        if not len(self.table()):
            return dict.fromkeys(self.names, torch.tensor(torch.nan))
        return {name: torch.tensor(values[0]) for name, values in evaluate(self.table(), self.names).items()}
