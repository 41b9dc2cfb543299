"""`leaderboard`: check result files, rank them, and write the site and the tables."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike, find_files, write_file
from ...datamodules.common.progress import track
from ..metrics.result_file import SUFFIX, read_result
from .ranking import Board, rank
from .site import render_site
from .tables import csv_text, figure_table, latex_text, markdown_text


def _files_in(place: PathLike) -> list[Path]:
    if not Path(place).is_dir():
        return [Path(place)]
    found = [path for path in find_files(place, frozenset([".json"])) if path.name.endswith(SUFFIX)]
    if not found:
        raise FileError(place, f"holds no *{SUFFIX} file; give the --out folder of a benchmark")
    return found


def result_files(places: Sequence[PathLike]) -> list[Path]:
    return [path for place in places for path in _files_in(place)]


def leaderboard(
    results: PathLike | Sequence[PathLike], out: PathLike, *, rank_by: str | None = None, examples: bool = True
) -> list[Board]:
    """Write `index.html`, which needs no other file, and `leaderboard.md`, `.csv` and `.tex`."""
    paths = result_files([results] if isinstance(results, str | os.PathLike) else results)
    checked = {path: read_result(path) for path in track(paths, "Recomputing")}
    boards = rank(list(checked.values()), rank_by)
    files = {
        "index.html": render_site(boards, {id(result): path for path, result in checked.items()} if examples else {}),
        "leaderboard.md": markdown_text(boards),
        "leaderboard.csv": csv_text(*figure_table(boards)),
        "leaderboard.tex": latex_text(boards),
        ".nojekyll": "",
    }
    for name, content in files.items():
        write_file(Path(out, name), content)
    return boards
