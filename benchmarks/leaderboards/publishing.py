"""`leaderboard`: check result files, rank them, and write the site, the tables and the figures."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike, find_files
from ...datamodules.common.outputs import OutputFolder
from ...datamodules.common.progress import track
from ..metrics.result_file import SUFFIX, read_result
from .curves import robustness_plots, styles
from .formats import as_csv, as_latex, as_markdown, csv_text
from .gallery import Example, examples_of
from .ranking import Board, rank
from .site import site_files
from .tables import board_table, figure_table, paper_tables

MAIN_FILES = ("index.html", "leaderboard.md", "leaderboard.csv", "leaderboard.tex")


def _files_in(place: PathLike) -> list[Path]:
    if not Path(place).is_dir():
        return [Path(place)]
    found = [path for path in find_files(place, frozenset([".json"])) if path.name.endswith(SUFFIX)]
    if not found:
        raise FileError(place, f"holds no *{SUFFIX} file; give the --out folder of a benchmark")
    return found


def result_files(places: Sequence[PathLike]) -> list[Path]:
    return [path for place in places for path in _files_in(place)]


def _exports(boards: Sequence[Board], examples: Mapping[str, list[Example]]) -> Iterator[tuple[str, bytes | str]]:
    yield "leaderboard.tex", as_latex(*map(board_table, boards))
    yield "leaderboard.md", as_markdown(*map(board_table, boards))
    yield "leaderboard.csv", csv_text(*figure_table(boards))
    for name, table in paper_tables(boards):
        yield from (
            (f"{name}.tex", as_latex(table)),
            (f"{name}.md", as_markdown(table)),
            (f"{name}.csv", as_csv(table)),
        )
    for board in track(boards, "Drawing"):
        plots, shown = robustness_plots(board), examples[board.anchor]
        if plots or shown:
            from .figures import examples_figure, robustness_figure

            drawn = {
                "robustness": robustness_figure(plots, styles(boards)) if plots else {},
                "examples": examples_figure(shown) if shown else {},
            }
            for name, files in drawn.items():
                yield from ((f"figures/{board.anchor}/{name}.{suffix}", content) for suffix, content in files.items())


def leaderboard(
    results: PathLike | Sequence[PathLike], out: PathLike, *, rank_by: str | None = None, examples: bool = True
) -> list[Board]:
    """Write `index.html`, which needs no network, with the tables and figures of a paper beside it."""
    paths = result_files([results] if isinstance(results, str | os.PathLike) else results)
    output = OutputFolder(out, "leaderboard", paths)
    output.check(*MAIN_FILES)
    checked = {path: read_result(path) for path in track(paths, "Recomputing")}
    boards = rank(list(checked.values()), rank_by)
    beside = {id(result): path for path, result in checked.items()} if examples else {}
    shown = {board.anchor: examples_of(board, beside) for board in boards}
    files = dict(_exports(boards, shown))
    files |= site_files(boards, shown, list(files))
    if not output.keep(".nojekyll") and not Path(out, ".nojekyll").exists():
        files[".nojekyll"] = ""
    output.check(*files)
    for name, content in files.items():
        output.write(name, content)
    output.finish()
    return boards
