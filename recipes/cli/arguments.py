"""What the commands' arguments share. Nothing heavy is imported here, so `--help` is instant."""

import argparse
import ast
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from ...datamodules.common.errors import UserError

MODEL = "NAME, NAME.TAG, a weights folder or hf:OWNER/REPO; options may follow as @key=value,..."
DATA = "a manifest, a folder in a known layout, or a public set's name"
KINDS = ("documents", "photos", "faces")
GROUP_BY = "the part of a file's name that names its source, such as '^\\d+'"

Add = Callable[..., argparse.ArgumentParser]
"""Takes a command's name, its summary, what runs it, and the file of the function whose defaults its help shows."""


def _defaults(command: str, source: str) -> Iterator[tuple[str, str]]:
    """From the source of the command's function, as importing it would take seconds."""
    for node in ast.parse((Path(__file__).parents[2] / source).read_bytes()).body:
        if isinstance(node, ast.FunctionDef) and node.name.removesuffix("_data") == command:
            names, values = node.args.args + node.args.kwonlyargs, node.args.defaults + node.args.kw_defaults
            for name, value in zip(reversed(names), reversed(values), strict=False):
                if isinstance(value, ast.Constant | ast.Tuple) and ast.literal_eval(value):
                    yield name.arg, re.sub("[(),']", "", ast.unparse(value))


class Parser(argparse.ArgumentParser):
    def __init__(self, source: str | None = None, **options: Any) -> None:
        # What is not typed is not passed on, so each default is stated once, by the public function.
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **options)
        self.source = source

    def format_help(self) -> str:
        defaults = dict(_defaults(self.prog.split()[-1], self.source)) if self.source else {}
        for action in self._actions:
            if action.dest in defaults and action.nargs != 0:
                action.help = f"{action.help or ''} ({defaults[action.dest]})".strip()
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see `{self.prog} --help`")


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1")
    return int(text)


def add_inference(command: argparse.ArgumentParser) -> None:
    command.add_argument("--precision", choices=("auto", "float32", "bfloat16"), help="auto: the faster one here")
    command.add_argument("--batch-size", type=positive, metavar="N", help="windows in one forward pass")
    command.add_argument("--judge", metavar="MODEL", help="for predicted context: clip, or a vision-language model")


def add_splitting(command: argparse.ArgumentParser) -> None:
    command.add_argument("--group-by", metavar="REGEX", help=GROUP_BY)
    command.add_argument("--resplit", action="store_true", help="ignore the set's own splits")
    command.add_argument("--seed", type=count)
