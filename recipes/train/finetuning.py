"""`finetune`: from a model and a user's data to new weights, and whether they are better."""

import math
import shutil
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping

from ...benchmarks import benchmark, rank
from ...benchmarks.leaderboards.ranking import Board
from ...benchmarks.leaderboards.tables import heading
from ...benchmarks.metrics.formulas import LOWER_IS_BETTER
from ...datamodules import ForgeryDataModule, Manifest, audit_data, forge_data, split_data
from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import PathLike, write_file
from ...datamodules.common.progress import log
from ...datamodules.layouts import open_pictures
from ...datamodules.manifests.samples import Sample
from ...zoo import load
from ...zoo.detector import Detector
from ...zoo.localiser import Localiser
from ...zoo.training.adapters import restrict_training
from ...zoo.training.calibration import FALSE_ALARM_RATE
from .curves import training_curves
from .runs import Run, process_as_it_was, trainer_defaults

_VALIDATIONS, _PATIENCE = 8, 4
_FEWEST_TEST_FORGERIES = 40


@dataclass(frozen=True)
class Finetuned:
    detector: Detector
    board: Board
    """The models `before` and `after` on the held-out data."""

    @property
    def verdict(self) -> str:
        rates = {row.name: row.value("false_alarm_rate") or 0.0 for row in self.board.rows}
        if rates["after"] <= max(rates["before"], 2 * FALSE_ALARM_RATE):
            return self._change()
        alarms = f"False alarms rose from {rates['before']:.0%} to {rates['after']:.0%}"
        return f"{self._change()} {alarms}; more authentic images would set a better threshold."

    def _change(self) -> str:
        rows, metric = {row.name: row for row in self.board.rows}, self.board.metric
        before, after = (rows[name].value(metric) or 0.0 for name in ("before", "after"))
        change = f"{heading(metric)} went from {before:.3f} to {after:.3f}"
        if round(before, 3) == round(after, 3):
            return f"The model did not change on held-out data: {change}."
        unsure = "" if rows["before"].rank != rows["after"].rank else ", though on so few images it may be chance"
        if (after < before) == (metric in LOWER_IS_BETTER):
            return f"The model got better: {change}{unsure}."
        return f"The model got WORSE: {change}{unsure}. Keep the one that you started from."


def _audit(split: Manifest, model: PathLike, detector: Detector, out: Path) -> None:
    audit = audit_data(split, trained_on={str(model): detector.card.sources}, out=out / "audit.json")
    for check, findings in audit.findings.items():
        if findings:
            log.warning("audit: %d of %s, such as %s", len(findings), check, findings[0])
    for shortcut in audit.shortcuts.values():
        if shortcut.misleads:
            log.warning("audit: %s", shortcut)


def _forger_needed(training: list[Sample], detector: Detector) -> str | None:
    """What to forge as, if the data has no forgeries that this detector can learn from."""
    needs_mask = detector.views(augment=False).needs_mask
    if any(sample.forged and (sample.localised or not needs_mask) for sample in training):
        return None
    kind = ((detector.card.recipe or {}).get("data") or {}).get("forge") or detector.subject
    if kind is None:
        raise UserError("the data has no forgeries to learn from; say what to forge with --kind")
    cause = "have no masks, so they serve only for testing" if any(s.forged for s in training) else "are missing"
    log.info("Forgeries %s; training forges the authentic images as %s (--kind changes that)", cause, kind)
    return kind


def _held_out(split: Manifest, kind: str | None, out: Path, seed: int) -> Manifest:
    test = split.select("test")
    if kind is None or any(sample.forged for sample in test.samples):
        return split
    shutil.rmtree(out / "held-out", ignore_errors=True)  # from a run that was cut short
    variants = math.ceil(_FEWEST_TEST_FORGERIES / len(test))
    return forge_data(test, kind, out / "held-out", variants=variants, quick=True, seed=seed)


def _trainer(run: Run, minutes: float, steps: int | None) -> Trainer:
    budget = timedelta(minutes=minutes)
    stopping = EarlyStopping("val/loss", patience=_PATIENCE, check_on_train_epoch_end=False)
    return Trainer(
        **trainer_defaults(),
        devices=1,
        max_time=budget,
        max_steps=steps or -1,
        val_check_interval=max(steps // _VALIDATIONS, 1) if steps else budget / _VALIDATIONS,
        check_val_every_n_epoch=None,
        logger=run.logger(),
        callbacks=[*run.callbacks(), stopping],
    )


@process_as_it_was()
def finetune(
    model: PathLike,
    data: PathLike | Manifest,
    out: PathLike,
    *,
    minutes: float = 10,
    steps: int | None = None,
    train: str | None = None,
    kind: str | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    group_by: str | None = None,
    resplit: bool = False,
    seed: int = 0,
) -> Finetuned:
    """Split, audit, train, recalibrate, and compare with `model` on held-out data. The same call resumes.

    `train` is `all`, `head` or `lora`. `kind` forges the authentic images as documents, photos or faces.
    Training ends after `minutes` or `steps`, or sooner if validation stops improving.
    """
    out = Path(out)
    run = Run(out)
    run.refuse_if_finished()
    if out.exists() and not run.checkpoints.exists() and any(out.iterdir()):
        raise FileError(out, "is not empty; choose a new folder")
    if not 0 < minutes < math.inf or not 0 < (learning_rate or 1) < math.inf:
        raise UserError("--minutes and --learning-rate must be above 0")
    seed_everything(seed, verbose=False)
    detector = load(model)
    detector.views(augment=False)  # refuses a training-free detector
    start = detector.digest()
    restrict_training(detector, train)
    usual_batch_size = detector.prepare_to_finetune()
    detector.learning_rate = learning_rate or detector.learning_rate
    detector.warmup = 0.05

    split = split_data(open_pictures(data, refuse_labels=True), group_by=group_by, resplit=resplit, seed=seed)
    kind = kind or _forger_needed(split.select("train").samples, detector)
    options = {"batch_size": batch_size or usual_batch_size, "forge": kind, "variety": 0.1, "seed": seed}
    pages = ForgeryDataModule.of(split, steps_per_epoch=50, validation_pages=48, **options)
    limits = {"minutes": minutes, "steps": steps, "train": train, "learning_rate": detector.learning_rate}
    recipe = {"name": "finetune", "start": start, "data": options, **limits}
    checkpoint = run.checkpoint_for(recipe, detector, pages)
    split.save(out / "split.jsonl")
    _audit(split, model, detector, out)
    held_out = _held_out(split, kind, out, seed)

    detector.card = replace(detector.card, recipe=recipe, about={})
    run.train(_trainer(run, minutes, steps), detector, pages, checkpoint)
    write_file(out / "curves.png", training_curves(run.logs))
    tuned = load(out)
    results = benchmark(held_out, {"before": model, "after": tuned}, out=out / "results", map_cache_mb=0)
    # A classifier's map only shows where it looked.
    by_image = not isinstance(tuned, Localiser) and results[0]["metrics"]["image_auc"]["value"] is not None
    return Finetuned(tuned, rank(results, "image_auc" if by_image else None)[0])
