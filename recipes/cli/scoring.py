"""The commands that score models and publish results."""

import argparse
from typing import Any

from ... import benchmarks, recipes
from .arguments import DATA, KINDS, MODEL, Add, add_inference, count, positive
from .terminal import print_boards


def run_benchmark(**options: Any) -> None:
    results = benchmarks.benchmark(**options)
    print_boards(benchmarks.rank(results))


def run_leaderboard(**options: Any) -> None:
    print_boards(benchmarks.leaderboard(**options))
    print(f"Leaderboard: {options['out']}/index.html")


def run_study(**options: Any) -> None:
    print_boards(recipes.study(**options))
    print(f"Leaderboard, tables and figures: {options['out']}/site/index.html")


def add_commands(add: Add) -> None:
    benchmark = add(
        "benchmark", "Score models on the same samples", run_benchmark, "benchmarks/harness/benchmarking.py"
    )
    benchmark.add_argument("data", nargs="+", metavar="DATA", help=f"{DATA}; or a suite")
    benchmark.add_argument("--models", nargs="+", metavar="MODEL", help=MODEL)
    benchmark.add_argument("--predictions", nargs="+", action="extend", metavar="NAME=DIR", help="saved maps or scores")
    benchmark.add_argument("--out", required=True, metavar="DIR")
    benchmark.add_argument("--protocol", metavar="P", help="see `forgeryzoo list`")
    benchmark.add_argument("--split", choices=("train", "val", "test", "all"), help="(test, if the set has splits)")
    benchmark.add_argument("--script", nargs="+", metavar="FILE", help="your Python files that register detectors")
    benchmark.add_argument("--name", metavar="TEXT", help="what results call the set (its own name)")
    benchmark.add_argument("--subject", choices=KINDS, help="what the set shows")
    benchmark.add_argument("--forgeries", choices=("people", "synthetic"), help="who made its forgeries")
    benchmark.add_argument("--validation", nargs="*", metavar="NAME", help="models that the set helped to tune (all)")
    benchmark.add_argument(
        "--robustness",
        nargs="*",
        metavar="KIND",
        help="also score degraded copies, such as blur or jpeg=95,75 (all kinds)",
    )
    benchmark.add_argument("--context", nargs="+", choices=("oracle", "predicted"), help="the context study")
    benchmark.add_argument("--gamma", nargs="+", type=float, dest="gammas", metavar="G")
    benchmark.add_argument("--examples", type=count, metavar="N", help="images to keep pictures of")
    benchmark.add_argument("--example-ids", nargs="+", metavar="ID", help="keep pictures of these images instead")
    benchmark.add_argument("--map-cache-mb", type=count, metavar="MB", help="maps kept for other protocols")
    benchmark.add_argument("--devices", type=positive, metavar="N", help="processes on each node")
    benchmark.add_argument("--nodes", type=positive, metavar="N")
    benchmark.add_argument("--workers", type=count, metavar="N", help="threads that read images")
    benchmark.add_argument("--compile", action=argparse.BooleanOptionalAction, help="(for long runs on CUDA)")
    benchmark.add_argument("--wandb", nargs="?", const="forgeryzoo", metavar="PROJECT")
    add_inference(benchmark)

    leaderboard = add("leaderboard", "Check results and write a site, tables and figures", run_leaderboard)
    leaderboard.add_argument("results", nargs="+", metavar="DIR", help="folders with result files, or the files")
    leaderboard.add_argument("--out", required=True, metavar="DIR")
    leaderboard.add_argument("--rank-by", metavar="METRIC", help="(what suits each set)")
    leaderboard.add_argument("--no-examples", action="store_false", dest="examples", help="for private data")

    study = add(
        "study", "Train and score what a YAML file names, and publish it", run_study, "recipes/studies/running.py"
    )
    study.add_argument("file", metavar="FILE", help="models, training sets, test sets and seeds")
    study.add_argument("--out", required=True, metavar="DIR")
    study.add_argument("--devices", type=positive, metavar="N", help="runs at once, each on a device of its own")
    study.add_argument("--wandb", nargs="?", const="forgeryzoo", metavar="PROJECT")
