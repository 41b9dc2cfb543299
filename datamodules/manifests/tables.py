"""CSV, JSON-lines and YAML files, read so that a message can name the line."""

import csv
import io
import json
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

from ..common.errors import FileError
from ..common.files import NOT_UTF8, read_text

Row = tuple[int, dict[str, Any]]
_LINES_ABOVE_HEADER = 20


def column_name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip().casefold())


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Files that were joined repeat their header."""
    return all(column_name(cell.lstrip("\ufeff")) == name for cell, name in zip(cells, header, strict=False))


def as_number(cell: str) -> float:
    """As a spreadsheet writes it: `1E+00`, `0,25` or `25%`. NaN for anything else."""
    try:
        return float(cell.replace(",", ".").removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return float("nan")


def csv_rows(path: Path, key_columns: Container[str]) -> Iterator[Row]:
    """The header is the first line that names a key column, which also settles the delimiter."""
    file = io.StringIO(read_text(path), newline="")
    for above in range(1, _LINES_ABOVE_HEADER):
        line = file.readline()
        headers = {mark: list(map(column_name, next(csv.reader([line], delimiter=mark)))) for mark in ",;\t|"}
        fitting = [mark for mark, names in headers.items() if any(name in key_columns for name in names)]
        if fitting:
            header = headers[fitting[0]]
            if len(set(filter(None, header))) < len(list(filter(None, header))):
                raise FileError(path, f"line {above} names a column twice; rename one")
            reader = csv.reader(file, delimiter=fitting[0], skipinitialspace=True)
            try:
                for row in reader:
                    cells = [cell.strip() for cell in row]
                    if any(cells[len(header) :]):
                        raise csv.Error("more cells than the header; put quotes around names with commas")
                    if any(cells) and not _repeats(cells, header):
                        yield above + reader.line_num, dict(zip(header, cells, strict=False))
            except csv.Error as error:
                raise FileError(path, f"line {above + reader.line_num}: {error}") from error
            return
    raise FileError(path, "no header line names the images' column; call it `image`")


def jsonl_rows(path: Path) -> Iterator[Row]:
    number = 0
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if not line.isspace():
                    row = json.loads(line)
                    if not isinstance(row, dict):
                        raise FileError(path, f"line {number} is not a JSON object")
                    yield number, row
    except UnicodeDecodeError as error:
        raise FileError(path, NOT_UTF8) from error
    except json.JSONDecodeError as error:
        raise FileError(path, f"line {number} is not valid JSON ({error.msg})") from error


def read_yaml(path: Path) -> Any:
    import yaml

    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        where = f" (line {mark.line + 1})" if (mark := getattr(error, "problem_mark", None)) else ""
        raise FileError(path, f"not valid YAML{where}") from error
