"""Suites: YAML files that name data sets, their splits and a protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ....datamodules.common.errors import FileError, UserError, choose
from ....datamodules.common.files import PathLike
from ..named import PROTOCOLS, Protocol

if TYPE_CHECKING:
    from ....datamodules.manifests.manifest import Manifest

SUITES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


@dataclass
class Task:
    whole: "Manifest"
    part: "Manifest"
    """The samples to score."""
    split: str
    protocol: Protocol


def _task(data: "PathLike | Manifest", protocol: str | None, split: str | None, forged_only: bool = False) -> Task:
    from ....datamodules.curation.groups import with_copies_joined
    from ....datamodules.layouts import PUBLIC_SETS, open_data
    from ....datamodules.manifests.samples import Problem

    chosen, whole = choose("protocol", protocol or "native", PROTOCOLS), open_data(data)
    if split is None and whole.splits and "test" not in whole.splits:
        raise UserError(f"{whole.name} has no test split; choose {' or '.join(whole.splits)} with --split")
    split = split or ("test" if whole.splits else "all")
    whole = replace(whole, samples=with_copies_joined(whole.select(split).samples, whole.samples))
    part = whole.select(split)
    if split != "all" and (unplaced := [sample.id for sample in whole.samples if sample.split is None]):
        note = Problem.left_out(
            unplaced[0], f"it is one of {len(unplaced)} sample(s) in no split; --split all scores them"
        )
        part = replace(part, problems=[*part.problems, note])
    if forged_only:
        part = replace(part, samples=[sample for sample in part.samples if sample.forged])
    recorded = whole.public_set and PUBLIC_SETS[whole.public_set].qualities_in
    if chosen.compression and recorded and not all(sample.qualities for sample in part.samples):
        raise UserError(f"the {chosen.name} protocol needs the set's {recorded} folder; put it beside {whole.name}")
    return Task(whole, part, split, chosen)


def _read_suite(path: Path, protocol: str | None, split: str | None) -> Iterator[Task]:
    from ....datamodules.manifests.tables import read_yaml

    try:
        suite = read_yaml(path)
        entries = [{"data": entry} if isinstance(entry, str) else entry for entry in suite["sets"]]
        sets = [(str(entry["data"]), entry.get("split"), bool(entry.get("forged_only"))) for entry in entries]
        stray = {*suite} - {"protocol", "sets"}
        stray |= {key for entry in entries for key in entry} - {"data", "split", "forged_only"}
    except (KeyError, TypeError) as error:
        raise FileError(path, "not a suite; it needs `sets`, a list of entries with `data`") from error
    if stray:
        raise FileError(path, f"has the unknown key `{min(map(str, stray))}`")
    for data, own_split, forged_only in sets:
        beside = (path.parent / data).exists() or (path.parent / data.partition("@")[0]).exists()
        yield _task(
            path.parent / data if beside else data, protocol or suite.get("protocol"), split or own_split, forged_only
        )


def resolve_tasks(data: Sequence["PathLike | Manifest"], protocol: str | None, split: str | None) -> list[Task]:
    """`protocol` and `split` override a suite's own. Every set is opened before any is scored."""
    from ....datamodules.layouts import member_sets, open_data
    from ....datamodules.manifests.choices import Choices

    tasks: list[Task] = []
    for entry in data:
        name = str(entry) if isinstance(entry, str | Path) else ""
        name, options = (given := Choices.parse(name)[0]), name.removeprefix(given)
        if options and (name in SUITES or name.lower().endswith((".yaml", ".yml"))):
            raise UserError(f"{name} is a suite; write {options} after the set in it that needs it")
        if name.lower().endswith((".yaml", ".yml")) or (name in SUITES and not Path(name).exists()):
            tasks += _read_suite(SUITES.get(name, Path(name)), protocol, split)
        elif members := member_sets(Path(name)):
            tasks += [
                _task(replace(open_data(f"{path}{options}"), name=key), protocol, split)
                for key, path in members.items()
            ]
        else:
            tasks.append(_task(entry, protocol, split))
    return tasks
