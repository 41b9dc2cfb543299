"""The contract that every detector keeps, as tests for pytest.

class TestMine(DetectorContract):
    name = "mine"
"""

import functools
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from torch.utils.data import DataLoader

from ..datamodules import ForgeryDataModule, forge_data, split_data
from ..datamodules.common.files import write_file
from ..datamodules.forge.documents.render import render_page
from ..datamodules.images.jpeg import compress, encode
from ..datamodules.images.page import Page, cut
from ..datamodules.training.sampling import collate
from .detector import Batch, Detector
from .prediction import Prediction
from .registry import create, detector_class, entries
from .weights.loading import load

_OVERFITTED = 0.7


@functools.cache
def _page(height: int, width: int, seed: int = 0) -> Page:
    return compress(cut(render_page(np.random.default_rng(seed)), (30, 30, 30 + width, 30 + height), 240), 90)


@functools.cache
def _split(base: Path) -> str:
    """Parts of four made-up pages, each forged once. All detectors share them."""
    folder = base / "contract"
    for seed in range(4):
        write_file(folder / "pages" / f"{seed}.png", encode(_page(320, 320, seed).pixels, None))
    forged = forge_data(folder / "pages", "documents", folder / "data", variants=1, edits=["retype"])
    split_data(forged, folder / "split.jsonl", shares=(1, 1, 0))
    return str(folder / "split.jsonl")


def _trainer(folder: Path, steps: int, *callbacks: Callback) -> Trainer:
    quiet: dict[str, Any] = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
    quiet |= {"logger": False, "num_sanity_val_steps": 0, "callbacks": list(callbacks)}
    return Trainer(default_root_dir=folder, max_steps=steps, devices=1, **quiet)


class _UntilOverfitted(Callback):
    f1 = 0.0

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, detector: Any, outputs: Any, batch: Batch, batch_idx: int) -> None:
        if trainer.global_step % 5 == 0 or trainer.global_step == trainer.max_steps:
            modes = [(module, module.training) for module in detector.modules()]
            _, logits = detector.eval().losses(batch)
            for module, training in modes:
                module.training = training
            found, truth = logits > 0, batch["mask" if logits.ndim > 1 else "label"].bool()
            self.f1 = float(2 * (found & truth).sum() / (found.sum() + truth.sum()))
            trainer.should_stop = self.f1 > _OVERFITTED


def _assert_same(one: Prediction, other: Prediction, tolerance: float) -> None:
    assert one.score == pytest.approx(other.score, abs=tolerance)
    assert one.threshold == other.threshold
    assert tolerance or one.verdict == other.verdict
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
        return _split(tmp_path_factory.getbasetemp())

    @pytest.mark.parametrize("shape", [(1, 1), (7, 9), (513, 255)])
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
        # The pages with most to find, so that the outcome does not hang on a few thin strokes.
        drawn = sorted(
            (pages[draw] for draw in range(8)), key=lambda page: -sum(np.sum(v.get("mask", 0)) for v in page)
        )
        batch: Batch = collate(drawn[: max(4 // views.count, 1)])
        repeated = DataLoader([batch] * self.overfitting_steps, batch_size=None)  # type: ignore[arg-type, var-annotated]
        _trainer(tmp_path, self.overfitting_steps, watcher := _UntilOverfitted()).fit(detector, repeated)
        assert watcher.f1 > _OVERFITTED

    def test_what_was_trained_is_saved_both_ways_and_resumes(self, split: str, tmp_path: Path) -> None:
        def train(steps: int, checkpoint: Path | None = None) -> tuple[Detector, Trainer]:
            detector, trainer = self.make().requires_grad_(True), _trainer(tmp_path, steps)
            detector.card.licence = "ours"
            data = ForgeryDataModule(split, batch_size=2, steps_per_epoch=1, validation_pages=1, workers=0)
            trainer.fit(detector, data, ckpt_path=checkpoint, weights_only=True)
            return detector, trainer

        first, trainer = train(1)
        trainer.save_checkpoint(checkpoint := tmp_path / "first.ckpt", weights_only=False)
        first.save(tmp_path / "weights")
        restored = type(first).load_from_checkpoint(checkpoint, map_location="cpu", weights_only=True)
        expected = first.ready().detect(_page(150, 170))
        for loaded in (load(tmp_path / "weights"), restored.ready()):
            torch.testing.assert_close(loaded.state_dict(), first.state_dict(), atol=0, rtol=0)
            assert (loaded.digest(), loaded.card) == (first.digest(), first.card)
            _assert_same(loaded.detect(_page(150, 170)), expected, 0)
        resumed, trainer = train(2, checkpoint)
        assert {int(state["step"]) for state in trainer.optimizers[0].state.values()} == {2}
        assert resumed.digest() != first.digest()
