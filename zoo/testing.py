"""The contract that every detector keeps, as tests for pytest.

class TestMine(DetectorContract):
    name = "mine"
"""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytest
import torch
from lightning import Trainer
from torch.utils.data import DataLoader

from ..datamodules import ForgeryDataModule, forge_data, split_data
from ..datamodules.forge.documents.render import render_page
from ..datamodules.images.jpeg import compress
from ..datamodules.images.page import Page, cut
from ..datamodules.training.sampling import collate
from .detector import Batch, Detector
from .prediction import Prediction
from .registry import create, detector_class, entries
from .weights.loading import load
from .weights.state import own_state


def _page(height: int, width: int, seed: int = 0) -> Page:
    return compress(cut(render_page(np.random.default_rng(seed)), (30, 30, 30 + width, 30 + height), 240), 90)


def _trainer(folder: Path, steps: int) -> Trainer:
    quiet: dict[str, Any] = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
    return Trainer(default_root_dir=folder, max_steps=steps, devices=1, logger=False, num_sanity_val_steps=0, **quiet)


def _assert_same(one: Prediction, other: Prediction, tolerance: float) -> None:
    assert one.score == pytest.approx(other.score, abs=tolerance)
    assert one.threshold == other.threshold
    assert (one.heatmap is None) == (other.heatmap is None)
    if one.heatmap is not None and other.heatmap is not None:
        np.testing.assert_allclose(one.heatmap, other.heatmap, atol=tolerance, rtol=0)


class DetectorContract:
    """Runs the detector `name` at the size given by its class's `test_options`."""

    name: ClassVar[str]
    overfitting_steps: ClassVar[int] = 60

    def make(self, **options: Any) -> Detector:
        torch.manual_seed(0)
        return create(self.name, **detector_class(self.name).test_options | options)

    @pytest.fixture(scope="class")
    @classmethod
    def split(cls, tmp_path_factory: pytest.TempPathFactory) -> str:
        if not entries()[cls.name].learns:
            pytest.skip("training-free")
        folder = tmp_path_factory.mktemp("contract")
        forged = forge_data("render:4", "documents", folder / "data", variants=1, edits=["retype"])
        split_data(forged, folder / "split.jsonl", shares=(1, 1, 0))
        return str(folder / "split.jsonl")

    @pytest.mark.parametrize("shape", [(1, 1), (7, 9), (513, 511)])
    def test_takes_any_size(self, shape: tuple[int, int]) -> None:
        prediction = self.make().ready().detect(_page(*shape))
        assert 0 <= prediction.score <= 1
        if prediction.heatmap is not None:
            assert (prediction.heatmap.shape, prediction.heatmap.dtype) == (shape, np.float32)
            assert 0 <= prediction.heatmap.min() <= prediction.heatmap.max() <= 1

    def test_answers_alike_alone_and_in_a_batch(self) -> None:
        detector = self.make().ready(precision="float32")
        pages = [_page(160, 192, 1), _page(160, 192, 2), _page(130, 70, 3)]
        detector.inference.batch_size = 1
        alone = [detector.detect(page) for page in pages]
        detector.inference.batch_size = 7
        for one, other in zip(alone, detector.detect_many(pages), strict=True):
            _assert_same(one, other, 1e-4)

    def test_saves_and_loads_to_the_same_outputs(self, tmp_path: Path) -> None:
        detector = self.make()
        with torch.no_grad():  # so that a tensor left at its initial value shows
            for parameter in (parameter for parameter in detector.parameters() if parameter.requires_grad):
                parameter.add_(0.01 * torch.randn_like(parameter))
        detector.card.threshold = 0.25
        detector.save(tmp_path)
        loaded = load(tmp_path)
        assert loaded.digest() == detector.digest()
        _assert_same(loaded.detect(_page(150, 170)), detector.ready().detect(_page(150, 170)), 0)

    def test_overfits_a_few_samples(self, split: str, tmp_path: Path) -> None:
        detector, data = self.make(learning_rate=1e-2), ForgeryDataModule(split)
        data.setup("fit")
        views = detector.views(augment=False)
        pages = data.training_pages(views)
        batch: Batch = collate([pages[draw] for draw in range(max(4 // views.count, 1))])
        repeated = DataLoader([batch] * self.overfitting_steps, batch_size=None)  # type: ignore[arg-type, var-annotated]
        _trainer(tmp_path, self.overfitting_steps).fit(detector, repeated)
        _, logits = detector.eval().losses(batch)
        found, truth = logits > 0, batch["mask" if logits.ndim > 1 else "label"].bool()
        assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.7

    def test_resumes_from_a_checkpoint(self, split: str, tmp_path: Path) -> None:
        def train(steps: int, checkpoint: Path | None = None) -> tuple[Detector, Trainer]:
            detector, trainer = self.make(), _trainer(tmp_path, steps)
            data = ForgeryDataModule(split, batch_size=4, steps_per_epoch=2, validation_pages=1, workers=0)
            trainer.fit(detector, data, ckpt_path=checkpoint, weights_only=True)
            return detector, trainer

        first, trainer = train(2)
        trainer.save_checkpoint(tmp_path / "two.ckpt", weights_only=False)
        resumed, trainer = train(4, tmp_path / "two.ckpt")
        assert {int(state["step"]) for state in trainer.optimizers[0].state.values()} == {4}
        restored = type(first).load_from_checkpoint(tmp_path / "two.ckpt", map_location="cpu", weights_only=True)
        torch.testing.assert_close(own_state(restored), own_state(first), atol=0, rtol=0)
        assert resumed.digest() != first.digest()
