"""Each command and its function, on a usual job and on one ten times as large."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...datamodules.common.files import write_file
from ...datamodules.images.jpeg import encode
from ...datamodules.images.resizing import resized
from .processes import Cost, call, command, cost, serving_cost
from .timing import Timing

_USUAL_PAGES, _MANY_IMAGES = 10, 10_000
# In order, since each reads what the earlier ones wrote. `{n}` is the number of pages.
_JOBS = {
    "forge": (
        "forge render:{n} --kind documents --variants 1 --out set",
        "datamodules.forge_data('render:{n}', 'documents', 'set', variants=1)",
    ),
    "split": ("split set --out set.jsonl", "datamodules.split_data('set', 'set.jsonl')"),
    "audit": ("audit set.jsonl", "datamodules.audit_data('set.jsonl')"),
    "fit": (
        "fit --config diffnet --data.path set.jsonl --trainer.max_steps {steps} --out run",
        "recipes.fit('diffnet', ['--data.path=set.jsonl', '--trainer.max_steps={steps}'], out='run')",
    ),
    "finetune": (
        "finetune diffnet set.jsonl --steps {steps} --out tuned",
        "recipes.finetune('diffnet', 'set.jsonl', 'tuned', steps={steps})",
    ),
    "predict": ("predict diffnet set/images --out found", "recipes.predict('diffnet', ['set/images'], 'found')"),
    "benchmark": (
        "benchmark set --models diffnet --out results",
        "benchmarks.benchmark('set', ['diffnet'], out='results')",
    ),
    "benchmark --predictions": (
        "benchmark set --predictions saved=found --out results",
        "benchmarks.benchmark('set', predictions=['saved=found'], out='results')",
    ),
    "leaderboard": ("leaderboard results --out site", "benchmarks.leaderboard('results', 'site')"),
    "study": ("study study.yaml --out study", "recipes.study('study.yaml', 'study')"),
    "export": ("export run --out run.onnx", "recipes.export('run', 'run.onnx')"),
}
_SERVE = (
    command("serve", "--models=diffnet", "--port=0"),
    call("import logging\nlogging.basicConfig(level='INFO')\nrecipes.serve(['diffnet'], port=0)"),
)


def _timing(name: str, pages: int, by_command: Cost, by_call: Cost) -> Timing:
    note = f"{by_command.megabytes} MB; from Python {by_call.seconds:.3g} s and {by_call.megabytes} MB"
    return Timing(f"forgeryzoo {name}, {2 * pages} images", by_command.seconds, note=note)


def commands(folder: Path) -> Iterator[Timing]:
    for pages in (_USUAL_PAGES, 10 * _USUAL_PAGES):
        by_command, by_call = (folder / f"{way}-{pages}" for way in ("command", "call"))
        steps = pages // 2
        plan = {"models": ["diffnet", "ela"], "train": ["set.jsonl"], "test": ["set.jsonl"], "seeds": [0]}
        for place in (by_command, by_call):
            write_file(place / "study.yaml", json.dumps(plan | {"fit": {"trainer.max_steps": steps}}).encode())
        for name, job in _JOBS.items():
            line, expression = (text.format(n=pages, steps=steps) for text in job)
            yield _timing(name, pages, cost(by_command, command(*line.split())), cost(by_call, call(expression)))
        images = sorted((by_command / "set" / "images").iterdir())
        yield _timing("serve", pages, *(serving_cost(by_command, code, images) for code in _SERVE))
        few = pages // 5  # it runs every shipped model, and a hundred pages would take ten minutes
        shown = cost(by_command, command("demo", "--pages", few)), cost(by_call, call(f"recipes.demo(pages={few})"))
        yield _timing("demo", few, *shown)


def _write_thumbnails(folder: Path, count: int) -> None:
    """Pairs of a picture and an edited copy, so small that comparing them weighs more than reading them."""
    rng = np.random.default_rng(count)
    for number in range(count // 2):
        pixels = resized(rng.integers(20, 200, (16, 16, 3), np.uint8), 64)
        write_file(folder / "authentic" / f"{2 * number}.jpg", encode(pixels, 90))
        pixels[10:22, 20:40] = 128
        write_file(folder / "forged" / f"{2 * number + 1}.jpg", encode(pixels, 90))


def large_sets(folder: Path) -> Iterator[Timing]:
    for count in (_MANY_IMAGES, 10 * _MANY_IMAGES):
        _write_thumbnails(folder / f"many-{count}" / "set", count)
        for name in ("split", "audit"):
            seconds, megabytes = cost(folder / f"many-{count}", command(*_JOBS[name][0].split()))
            yield Timing(f"forgeryzoo {name}, {count:,} small images", seconds, note=f"{megabytes} MB")
