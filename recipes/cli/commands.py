"""The parser of all commands, and the two that show what is on offer."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from ... import recipes
from . import checking, data, scoring, training
from .arguments import Parser, positive
from .terminal import print_boards, print_table


def run_list() -> None:
    from ...benchmarks.protocols.named import PROTOCOLS
    from ...benchmarks.protocols.suites import SUITES
    from ...zoo.registry import entries, shipped_licence, shipped_names
    from ..configs import RECIPES

    rows = []
    for name, entry in entries().items():
        weights = [
            *([f"shipped ({shipped_licence(name)})"] if name in shipped_names() else []),
            *entry.tags,
            "untrained",
        ]
        rows.append([name, entry.summary, ", ".join(weights) if entry.learns else "needs none"])
    print_table("Detectors", ["Name", "Finds", "Weights"], rows)
    print(f"Recipes: {', '.join(RECIPES)}\nProtocols: {', '.join(PROTOCOLS)}\nSuites: {', '.join(SUITES)}")


def run_demo(out: str = "demo", **options: Any) -> None:
    print_boards(recipes.demo(out, **options))
    print(f"Leaderboard: {out}/site/index.html\nReport: {out}/predictions/report.html")


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="forgeryzoo", description="Train, compare and run forgery detectors.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, summary: str, run: Callable[..., int | None], source: str | None = None
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, source=source)
        command.set_defaults(run=run)
        return command

    demo = add(
        "demo", "Compare the shipped weights on forgeries made on the spot", run_demo, "recipes/demonstration.py"
    )
    demo.add_argument("--out", metavar="DIR")
    demo.add_argument("--pages", type=positive, metavar="N", help="made-up documents")
    add("list", "Name the detectors, recipes, protocols and suites", run_list)
    for group in (checking, scoring, training, data):
        group.add_commands(add)
    return parser


def parse(arguments: Sequence[str] | None) -> tuple[Callable[..., int | None], dict[str, Any]]:
    parser = _parser()
    known, rest = parser.parse_known_args(arguments)
    options = vars(known)
    if options.pop("command") == "fit":
        options["overrides"] = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options.pop("run"), options
