"""The commands that make and check data sets."""

from collections import Counter
from typing import Any

from ... import datamodules, zoo
from .arguments import DATA, GROUP_BY, KINDS, Add, add_splitting, count, positive
from .terminal import print_audit, print_table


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


def add_commands(add: Add) -> None:
    forge = add(
        "forge", "Make forgeries with exact masks and authentic twins", run_forge, "datamodules/forge/writing.py"
    )
    forge.add_argument(
        "source", metavar="SOURCE", help="authentic pictures, or render:N or compose:N for N made-up pages"
    )
    forge.add_argument("--kind", required=True, choices=KINDS)
    forge.add_argument("--out", required=True, metavar="DIR")
    forge.add_argument("--variants", type=positive, metavar="N", help="forgeries of each picture")
    forge.add_argument("--edits", nargs="+", metavar="EDIT", help="only these kinds of edit")
    forge.add_argument("--assets", metavar="DIR", help="fonts for documents, or cut-out objects for photos")
    forge.add_argument("--group-by", metavar="REGEX", help=GROUP_BY)
    forge.add_argument("--seed", type=count)
    forge.add_argument("--overwrite", action="store_true", help="replace a set that was forged there in another way")

    split = add("split", "Write a grouped, stratified split", run_split, "datamodules/curation/splits.py")
    split.add_argument("data", metavar="DATA", help=DATA)
    split.add_argument("--out", required=True, metavar="MANIFEST")
    split.add_argument("--shares", nargs=3, type=float, metavar=("TRAIN", "VAL", "TEST"))
    split.add_argument("--pool", metavar="DIR", help="add the forgeries' authentic sources, found in this folder")
    split.add_argument("--masks-from-pairs", action="store_true", help="derive missing masks from the sources")
    add_splitting(split)

    audit = add("audit", "Find broken files, duplicates, leaks and shortcuts", run_audit)
    audit.add_argument("data", nargs="+", metavar="DATA", help=DATA)
    audit.add_argument("--models", nargs="+", metavar="MODEL", help="check against their training data too")
    audit.add_argument("--out", metavar="FILE", help="write every finding as JSON")
