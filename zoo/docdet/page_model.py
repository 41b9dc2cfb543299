"""A logistic regression on order statistics of a page's tile scores."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

QUANTILES = (0.5, 0.75, 0.9, 0.95)
STATISTICS = ("max", "mean", "std", *(f"q{round(100 * share)}" for share in QUANTILES))


def tile_statistics(scores: np.ndarray) -> np.ndarray:
    return np.array([scores.max(), scores.mean(), scores.std(), *np.quantile(scores, QUANTILES)], np.float64)


class PageModel(nn.Module):
    """Holds plain numbers, so that no estimator is ever pickled. Until it is fitted, the best tile decides."""

    weight: Tensor
    bias: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", 8 * torch.eye(len(STATISTICS))[0])
        self.register_buffer("bias", torch.tensor(-4.0))

    def fit(self, statistics: Sequence[np.ndarray], forged: Sequence[bool]) -> None:
        from sklearn.linear_model import LogisticRegression

        mean, scale = np.mean(statistics, 0), np.std(statistics, 0) + 1e-3
        fitted = LogisticRegression(class_weight="balanced").fit((np.array(statistics) - mean) / scale, forged)
        weight = fitted.coef_[0] / scale
        self.weight.copy_(torch.from_numpy(weight))
        self.bias.fill_(float(fitted.intercept_[0] - weight @ mean))

    def forward(self, statistics: np.ndarray) -> float:
        return float((self.weight.cpu().double() @ torch.from_numpy(statistics) + self.bias.item()).sigmoid())
