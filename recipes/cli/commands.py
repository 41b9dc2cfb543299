"""What each command calls and prints. Imports wait until a command needs them."""

from collections import Counter
from typing import Any

from ... import benchmarks, datamodules, recipes, zoo
from .terminal import print_audit, print_boards, print_table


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


def run_forge(**options: Any) -> None:
    manifest = datamodules.forge_data(**options)
    print(f"Wrote {len(manifest) // 2} forgeries and their authentic twins to {options['out']}")


def run_split(**options: Any) -> None:
    manifest = datamodules.split_data(**options)
    rows = []
    for name in manifest.splits:
        part = manifest.select(name)
        labels = Counter(sample.forged for sample in part.samples)
        rows.append([name, labels[True], labels[False], len({s.group for s in part.samples}), part.fingerprint()])
    print_table(options["out"], ["Split", "Forged", "Authentic", "Groups", "Fingerprint"], rows)


def run_audit(data: list[str], models: tuple[str, ...] = (), out: str | None = None) -> int:
    trained_on = {model: zoo.load(model, device="cpu").card.sources for model in models}
    audit = datamodules.audit_data(*data, trained_on=trained_on, out=out)
    print_audit(audit)
    return 0


def run_fit(**options: Any) -> None:
    recipes.fit(**options)


def run_finetune(**options: Any) -> None:
    outcome = recipes.finetune(**options)
    print_boards([outcome.board])
    print(f"{outcome.verdict}\nModel: {options['out']}\nCurves: {options['out']}/curves.png")


def run_benchmark(**options: Any) -> None:
    results = benchmarks.benchmark(**options)
    print_boards(benchmarks.rank(results))


def run_leaderboard(**options: Any) -> None:
    print_boards(benchmarks.leaderboard(**options))
    print(f"Leaderboard: {options['out']}/index.html")


def run_predict(**options: Any) -> int:
    counts = recipes.predict(**options)
    print(f"{counts['forged']} forged, {counts['authentic']} authentic, {counts['error']} unreadable")
    print(f"Report: {options['out']}/report.html\nLines: {options['out']}/predictions.jsonl")
    return 1 if counts["error"] else 0


def run_serve(**options: Any) -> None:
    recipes.serve(**options)


def run_export(**options: Any) -> None:
    print(recipes.export(**options))
