"""`finetune`: from a model and a user's data to new weights, and whether they are better."""

import itertools
import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping

from ...benchmarks import benchmark, rank
from ...benchmarks.leaderboards.ranking import Board
from ...datamodules import ForgeryDataModule, Manifest, Sample, audit_data, forge_data, split_data
from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import PathLike
from ...datamodules.common.progress import log
from ...datamodules.layouts import open_pictures
from ...datamodules.manifests.choices import Choices
from ...datamodules.training.whole_pages import spread_over_groups
from ...zoo import load
from ...zoo.detector import Detector
from ...zoo.localiser import Localiser
from ...zoo.training.adapters import restrict_training
from .clock import Clock, seconds_per_page
from .curves import Curves
from .keeping import KEPT_STEP
from .runs import Run, process_as_it_was, trainer_defaults
from .verdict import verdict_of

_USUAL_MINUTES, _VALIDATIONS, _PATIENCE = 10, 8, 4
_FEWEST_SECONDS_BETWEEN_VALIDATIONS = 20
_TEST_FORGERIES = 40
"""How many are made, if the test split has none and time allows."""


@dataclass(frozen=True)
class Finetuned:
    detector: Detector
    board: Board
    """The models `before` and `after` on the held-out data."""

    @property
    def verdict(self) -> str:
        return verdict_of(self.board)


def _record_split(split: Manifest, model: PathLike, detector: Detector, out: Path) -> None:
    split.save(out / "split.jsonl")
    audit = audit_data(split, trained_on={str(model): detector.card.sources}, out=out / "audit.json")
    for check, findings in audit.findings.items():
        if findings:
            log.warning("audit: %d of %s, such as %s", len(findings), check, findings[0])
    for shortcut in audit.shortcuts.values():
        if shortcut.misleads:
            log.warning("audit: %s", shortcut)


def _usual_kind(detector: Detector) -> str | None:
    return ((detector.card.recipe or {}).get("data") or {}).get("forge") or detector.subject


def _forger_needed(split: Manifest, detector: Detector) -> str | None:
    """What to forge as, if training or validation has no forgeries that this detector can use."""
    needs_mask = detector.views(augment=False).needs_mask
    usable = {sample.split for sample in split.samples if sample.forged and (sample.localised or not needs_mask)}
    if {"train", "val"} <= usable:
        return None
    cause = "have no masks, so they serve only for testing" if any(s.forged for s in split.samples) else "are missing"
    cause = "are too few for every split" if usable else cause
    if (kind := _usual_kind(detector)) is None:
        raise UserError(f"forgeries {cause}; say what to forge with --kind")
    log.info("Forgeries %s; training forges the authentic images as %s (--kind changes that)", cause, kind)
    return kind


def _held_out(split: Manifest, kind: str | None, most: int, out: Path, seed: int) -> Manifest:
    """The test split, with at most so many images of each label, and with made forgeries if it has none."""
    test, rng = split.select("test"), np.random.default_rng(seed)
    forged, authentic = (spread_over_groups([s for s in test.samples if s.forged == f], rng) for f in (True, False))
    if (count := len(forged[:most] + authentic[:most])) < len(test):
        log.info("There is time to compare on %d of the %d test images; `benchmark` can score all", count, len(test))

    def chosen(samples: Iterable[Sample]) -> Manifest:
        return replace(test, samples=sorted(samples, key=lambda sample: sample.id))

    if forged or kind is None:
        return chosen(forged[:most] + authentic[:most]) if count < len(test) else test
    options: dict[str, Any] = {"variants": min(math.ceil(_TEST_FORGERIES / count), most // count), "seed": seed}
    *turns, last = itertools.batched(authentic, most)
    for few in turns:
        with suppress(FileError):  # these few may all be blank
            return forge_data(chosen(few), kind, out / "held-out", quick=True, **options)
    return forge_data(chosen(last), kind, out / "held-out", quick=True, **options)


def _trainer(run: Run, seconds: float | None, steps: int | None, curves: Curves) -> Trainer:
    stopping = EarlyStopping(**KEPT_STEP, patience=_PATIENCE, check_on_train_epoch_end=False)
    between = timedelta(seconds=max((seconds or 0) / _VALIDATIONS, _FEWEST_SECONDS_BETWEEN_VALIDATIONS))
    return Trainer(
        **trainer_defaults(),
        devices=1,
        max_time=timedelta(seconds=seconds) if seconds else None,
        max_steps=steps or -1,
        val_check_interval=max(steps // _VALIDATIONS, 1) if steps else between,
        check_val_every_n_epoch=None,
        logger=run.loggers(),
        callbacks=[*run.callbacks(), stopping, curves],
    )


@process_as_it_was()
def finetune(
    model: PathLike,
    data: PathLike | Manifest,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    train: str | None = None,
    kind: str | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    group_by: str | None = None,
    resplit: bool = False,
    seed: int = 0,
    wandb: str | None = None,
) -> Finetuned:
    """Split, audit, train, recalibrate, and compare with `model` on held-out data. The same call resumes.

    `train` is `all`, `head` or `lora`. `kind` forges the authentic images as documents, photos or faces.
    Training ends after `minutes` (ten, unless `steps` are given) or `steps`, or sooner if validation gets
    worse. The rest adds a quarter of the minutes, or one minute if that is longer.
    """
    out, minutes = Path(out), _USUAL_MINUTES if minutes is None and not steps else minutes
    if not all(0 < value < math.inf for value in (minutes, learning_rate) if value is not None):
        raise UserError("--minutes and --learning-rate must be above 0")
    clock, run = Clock(minutes) if minutes else None, Run(out, "finetune", wandb)
    run.claim(whole=True)
    seed_everything(seed, verbose=False)
    detector = load(model)
    detector.views(augment=False)  # refuses a training-free detector
    start = detector.digest()
    restrict_training(detector, train)
    usual_batch_size = detector.prepare_to_finetune()
    detector.learning_rate, detector.warmup = learning_rate or detector.learning_rate, 0.05

    opened = open_pictures(data, refuse_labels=True)
    if not isinstance(data, Manifest) and out.resolve().is_relative_to(Path(Choices.parse(data)[0]).resolve()):
        raise FileError(out, "lies inside the data, which it would add to; choose another --out")
    split = split_data(opened, group_by=group_by, resplit=resplit, seed=seed)
    options: dict[str, Any] = {"batch_size": batch_size or usual_batch_size, "variety": 0.1, "seed": seed}
    options["forge"] = kind or _forger_needed(split, detector)
    pages = ForgeryDataModule.of(split, steps_per_epoch=50, validation_pages=48, **options)
    pages.calibration_seconds = clock.calibration_pass if clock else math.inf
    limits = {"minutes": minutes, "steps": steps, "train": train, "learning_rate": detector.learning_rate}
    recipe = {"name": "finetune", "seed": seed, "start": start, "data": options, **limits}
    run.begin([recipe, split.select("test").fingerprint()], detector, pages)
    run.once("split", lambda: _record_split(split, model, detector, out))

    # The old model is scored first, which tells how long the new one will need.
    per_page = run.once("page", lambda: seconds_per_page(detector, split.select("test").samples[0]) if clock else 0)
    most = clock.forgeries_to_compare(per_page) if clock else len(split) + 2 * _TEST_FORGERIES
    held_out = _held_out(split, kind or _usual_kind(detector), most, out, seed)
    scoring: dict[str, Any] = {"out": out / "results", "examples": 3 if most >= _TEST_FORGERIES else 0}
    started = time.monotonic()
    before = benchmark(held_out, {"before": model}, map_cache_mb=0, **scoring)
    seconds = run.once("training", lambda: clock and clock.training_seconds(per_page, time.monotonic() - started))
    if minutes and seconds < 54 * minutes:
        log.info("Reading and judging these pages leaves %.1f minutes for training", seconds / 60)

    with run.tracking():
        if not run.saved:
            detector.card = replace(detector.card, recipe=recipe, about={})
            run.train(_trainer(run, seconds, steps, curves := Curves()), detector, pages)
            run.output.write("curves.png", curves.png())
            run.save(detector)
        tuned = load(out)
        results = [*before, *benchmark(held_out, {"after": tuned}, map_cache_mb=0, **scoring)]
        run.track({f"{r['model']}/{name}": figure["value"] for r in results for name, figure in r["metrics"].items()})
    run.finish()
    # A classifier's map only shows where it looked.
    by_image = not isinstance(tuned, Localiser) and results[0]["metrics"]["image_auc"]["value"] is not None
    return Finetuned(tuned, rank(results, "image_auc" if by_image else None)[0])
