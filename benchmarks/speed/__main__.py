"""Prints a Markdown table, a row as soon as it is measured."""

import argparse
import tempfile
import warnings
from pathlib import Path

from ...datamodules.common.hardware import best_device, describe_hardware
from . import commands, growth, networks, pipeline

GROUPS = {
    "published": networks.published_diffnet,
    "a4": commands.a4_page,
    "start": commands.start,
    "inference": networks.inference,
    "shipped": networks.shipped,
    "forging": networks.forging,
    "finetune": commands.finetune,
    "training": networks.training,
    "scoring": pipeline.scoring,
    "loading": pipeline.loading,
    "harness": pipeline.harness,
    "commands": growth.commands,
    "large-sets": growth.large_sets,
    "cuda": networks.cuda,
}


def _shown(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m forgeryzoo.benchmarks.speed")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    warnings.simplefilter("ignore")
    names = parser.parse_args().only
    print(
        f"{describe_hardware(best_device())}\n\n| Work | Ours | Baseline | Its time | Speed-up | Note |\n{'|---' * 6}|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            for work, seconds, baseline, theirs, note in GROUPS[name](Path(folder)):
                ratio = f"{theirs / seconds:.{1 if theirs > 3 * seconds else 2}f}x" if theirs else ""
                print(f"| {work} | {_shown(seconds)} | {baseline} | {_shown(theirs)} | {ratio} | {note} |", flush=True)


if __name__ == "__main__":
    main()
