"""What `Trainer.validate` and `Trainer.test` log. The harness adds intervals and the other metrics."""

import torch
from lightning.pytorch.strategies import Strategy
from torch import Tensor, nn
from torchmetrics import MeanMetric, Metric
from torchmetrics.classification import BinaryAUROC, BinaryF1Score
from torchmetrics.functional.classification import binary_f1_score

from ...datamodules.manifests.samples import Example
from ..prediction import PIXEL_THRESHOLD, Prediction


class Scores(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.loss, self.pixel_f1, self.false_alarm_rate = (MeanMetric("disable") for _ in range(3))
        self.pooled_f1, self.image_auc = BinaryF1Score(validate_args=False), BinaryAUROC(validate_args=False)

    def add_views(self, loss: Tensor, logits: Tensor, batch: dict[str, Tensor]) -> None:
        self.loss.update(loss, len(logits))
        if logits.ndim > 1:
            self.pooled_f1.update((logits > 0).long(), batch["mask"].long())
        else:
            self.image_auc.update(logits.double().sigmoid(), batch["label"].long())

    def add_page(self, found: Prediction, truth: Example) -> None:
        device = self.loss.device
        if found.obstacle:  # nothing is flagged on a page that cannot be judged
            found = Prediction(0.0, None if found.heatmap is None else 0 * found.heatmap)
        self.image_auc.update(*(torch.tensor([value], device=device) for value in (found.score, int(truth.forged))))
        if not truth.forged:
            self.false_alarm_rate.update(float(found.forged))
        elif found.heatmap is not None and truth.mask is not None:
            marked = torch.from_numpy(found.heatmap > PIXEL_THRESHOLD), torch.from_numpy(truth.mask)
            self.pixel_f1.update(binary_f1_score(*marked).to(device))

    def computed(self, strategy: Strategy, names: dict[str, str]) -> dict[str, Tensor]:
        """Those of the metrics that any process has updated, each under its new name."""
        metrics: dict[str, Metric] = dict(self.named_children())  # type: ignore[arg-type]
        used = [name for name in names if strategy.reduce_boolean_decision(metrics[name].update_called, all=False)]
        return {names[name]: metrics[name].compute() for name in used}
