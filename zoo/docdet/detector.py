"""DocDet's loss, page verdict and calibration."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
import torch
import torch.nn.functional as F

from ...datamodules.common.errors import UserError
from ...datamodules.common.hub import fetching
from ...datamodules.common.progress import log, track
from ...datamodules.images.page import Page
from ...datamodules.images.resizing import resized
from ...datamodules.training.views import Views
from ...datamodules.training.whole_pages import CalibrationPages
from ..detector import Batch, Detector, Step
from ..losses import binary_cross_entropy
from ..prediction import Finding, Prediction
from ..traces import resized_traces
from .network import TileNetwork
from .page_model import STATISTICS, PageModel, tile_statistics
from .tiles import PairedTiles, around_edits, tile_boxes

_WHOLE_TILES_FROM = 0.92  # a share of training


class DocDet(Detector):
    packs = True
    subject = "documents"
    backbones = ("backbone",)
    test_options: ClassVar[dict[str, Any]] = {"backbone": "test_resnet", "pretrained": False, "size": 64}
    network: TileNetwork

    def __init__(
        self,
        backbone: str = "resnet18.a1_in1k",
        pretrained: bool = True,
        pooling: Literal["avg", "max"] = "max",
        traces: bool = True,
        scales: Sequence[float] = (0.15, 0.3, 0.5),
        size: int = 224,
        focus: int | None = None,
        consistency: float = 0.1,
        learning_rate: float = 3e-4,
        **options: Any,
    ) -> None:
        """
        Args:
            backbone: A timm model.
            pretrained: Whether training starts from its ImageNet weights.
            pooling: Over the backbone's last maps. An average drowns one edited digit.
            traces: Whether the backbone also sees traces of JPEG compression. Without them it learns little.
            scales: Tile sides as shares of the page's short side, clamped to 160..512 pixels.
            size: The side that tiles are resized to.
            focus: For most of training, see only a square of this side around the edit. Steps are then cheap.
            consistency: The weight of the penalty on two views of a tile disagreeing.
        """
        super().__init__(learning_rate=learning_rate, **options)
        self.start = backbone if pretrained else None
        if focus is not None and not 32 <= focus <= size:
            raise UserError("focus must be from 32 to size")
        self.scales, self.size, self.focus, self.consistency = scales, size, focus, consistency
        self.network, self.page_model = TileNetwork(backbone, pooling, traces), PageModel()

    def initialise(self) -> None:
        torch.nn.init.zeros_(self.network.classifier.weight)  # maxima are large, and would start the logits wild
        if self.start:
            with fetching(self.start):
                self.network.backbone.load_state_dict(self.network.create_backbone(pretrained=True).state_dict())

    def views(self, augment: bool) -> Views:
        return PairedTiles(scales=self.scales, size=self.size, augment=augment)

    def training_step(self, batch: Batch, batch_idx: int) -> torch.Tensor:
        if self.focus and self.progress < _WHOLE_TILES_FROM:
            batch = around_edits(batch, self.focus)
        return super().training_step(batch, batch_idx)

    def losses(self, batch: Batch) -> Step:
        logits = self.network(torch.cat([batch["pixels"], batch["second"]]), batch["traces"].repeat(2, 1, 1, 1))
        first, second = logits.chunk(2)
        losses = {"bce": binary_cross_entropy(logits, batch["label"].repeat(2))}
        return losses | {"consistency": self.consistency * F.smooth_l1_loss(first, second)}, first

    def _verdict(self, tiles: list[list[Any]]) -> Prediction:
        statistics = tile_statistics(np.array(tiles)[:, 4])
        named = dict(zip(STATISTICS, statistics.tolist(), strict=True))
        evidence = "page-wide" if named["q50"] > 0.5 else "local" if named["max"] > 0.5 else "none"
        details = {"evidence": evidence, "statistics": named, "tiles": tiles}
        suspect = sorted((tile for tile in tiles if tile[4] > 0.5), key=lambda tile: -tile[4])
        findings = [Finding("tile", "This part of the page looks edited.", (*tile[:4],), tile[4]) for tile in suspect]
        return Prediction(self.page_model(statistics), details=details, findings=findings)

    def analyse(self, pages: Sequence[Page]) -> list[Prediction]:
        network = self.frozen
        inputs = (
            ((number, box), (resized(page.crop(box).pixels, self.size), resized_traces(page, box, self.size)))
            for number, page in enumerate(pages)
            for box in tile_boxes(page.shape, self.scales)
        )
        tiles: list[list[list[float]]] = [[] for _ in pages]
        for (number, box), (score,) in self.run(lambda *batch: (network(*batch).sigmoid(),), inputs):
            tiles[number].append([*box, float(score)])
        return [self._verdict(found) for found in tiles]

    def calibrate(self, pages: CalibrationPages) -> None:
        """Half of the validation groups fit the page model, and the other half set its threshold.

        Every tile of a page without JPEG traces scores higher, so both halves must hold such pages.
        """
        if len(pages.groups()) < 2:
            log.warning("one validation group is too few to fit the page model, so the best tile decides")
            return super().calibrate(pages)
        fitting, held = pages.halves()
        statistics, labels = [], []
        for forged in (False, True):
            for example in track(fitting.examples(forged), "Fitting the page model"):
                statistics.append(np.array(list(self.detect(example.page).details["statistics"].values())))
                labels.append(forged)
        if len(set(labels)) == 2:
            self.page_model.fit(statistics, labels)
        else:
            log.warning("the page model needs forged and authentic validation pages, so the best tile decides")
        return super().calibrate(held)
