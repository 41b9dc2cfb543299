"""The commands' arguments. Nothing heavy is imported here, so `--help` is instant."""

import argparse
import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ...datamodules.common.errors import UserError

_MODEL = "NAME, NAME.TAG, a weights folder or hf:OWNER/REPO; options may follow as @key=value,..."
_DATA = "a manifest, a folder in a known layout, or a public set's name"
_KINDS = ("documents", "photos", "faces")
_GROUP_BY = "the part of a file's name that names its source, such as '^\\d+'"


_FUNCTIONS = {
    "demo": "recipes/demonstration.py",
    "predict": "recipes/prediction.py",
    "serve": "recipes/web/serving.py",
    "finetune": "recipes/train/finetuning.py",
    "benchmark": "benchmarks/harness/benchmarking.py",
    "forge": "datamodules/forge/writing.py",
    "split": "datamodules/curation/splits.py",
}


def _defaults(command: str) -> Iterator[tuple[str, str]]:
    """From the source of the command's function, as importing it would take seconds."""
    for node in ast.parse((Path(__file__).parents[2] / _FUNCTIONS[command]).read_bytes()).body:
        if isinstance(node, ast.FunctionDef) and node.name.removesuffix("_data") == command:
            names, values = node.args.args + node.args.kwonlyargs, node.args.defaults + node.args.kw_defaults
            for name, value in zip(reversed(names), reversed(values), strict=False):
                if isinstance(value, ast.Constant | ast.Tuple) and ast.literal_eval(value):
                    yield name.arg, re.sub("[(),']", "", ast.unparse(value))


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # What is not typed is not passed on, so each default is stated once, by the public function.
        super().__init__(argument_default=argparse.SUPPRESS, allow_abbrev=False, **options)

    def format_help(self) -> str:
        defaults = dict(_defaults(command)) if (command := self.prog.split()[-1]) in _FUNCTIONS else {}
        for action in self._actions:
            if action.dest in defaults and action.nargs != 0:
                action.help = f"{action.help or ''} ({defaults[action.dest]})".strip()
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see `{self.prog} --help`")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0")
    return int(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1")
    return int(text)


def _add_inference(command: argparse.ArgumentParser) -> None:
    command.add_argument("--precision", choices=("auto", "float32", "bfloat16"), help="auto: the faster one here")
    command.add_argument("--batch-size", type=_positive, metavar="N", help="windows in one forward pass")
    command.add_argument("--judge", metavar="MODEL", help="for predicted context: clip, or a vision-language model")


def _add_splitting(command: argparse.ArgumentParser) -> None:
    command.add_argument("--group-by", metavar="REGEX", help=_GROUP_BY)
    command.add_argument("--resplit", action="store_true", help="ignore the set's own splits")
    command.add_argument("--seed", type=_count)


def _add_data_commands(add: Any) -> None:
    forge = add("forge", "Make forgeries with exact masks and authentic twins")
    forge.add_argument("source", metavar="SOURCE", help="authentic pictures, or render:N for N made-up pages")
    forge.add_argument("--kind", required=True, choices=_KINDS)
    forge.add_argument("--out", required=True, metavar="DIR")
    forge.add_argument("--variants", type=_positive, metavar="N", help="forgeries of each picture")
    forge.add_argument("--edits", nargs="+", metavar="EDIT", help="only these kinds of edit")
    forge.add_argument("--group-by", metavar="REGEX", help=_GROUP_BY)
    forge.add_argument("--seed", type=_count)

    split = add("split", "Write a grouped, stratified split")
    split.add_argument("data", metavar="DATA", help=_DATA)
    split.add_argument("--out", required=True, metavar="MANIFEST")
    split.add_argument("--shares", nargs=3, type=float, metavar=("TRAIN", "VAL", "TEST"))
    split.add_argument("--pool", metavar="DIR", help="add the forgeries' authentic sources, found in this folder")
    split.add_argument("--masks-from-pairs", action="store_true", help="derive missing masks from the sources")
    _add_splitting(split)

    audit = add("audit", "Find broken files, duplicates, leaks and shortcuts")
    audit.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    audit.add_argument("--models", nargs="+", metavar="MODEL", help="check against their training data too")
    audit.add_argument("--out", metavar="FILE", help="write every finding as JSON")


def _add_scoring_commands(add: Any) -> None:
    benchmark = add("benchmark", "Score models on the same samples")
    benchmark.add_argument("data", nargs="+", metavar="DATA", help=f"{_DATA}; or a suite")
    benchmark.add_argument("--models", nargs="+", metavar="MODEL", help=_MODEL)
    benchmark.add_argument("--predictions", nargs="+", action="extend", metavar="NAME=DIR", help="saved maps or scores")
    benchmark.add_argument("--out", required=True, metavar="DIR")
    benchmark.add_argument("--protocol", metavar="P", help="see `forgeryzoo list`")
    benchmark.add_argument("--split", choices=("train", "val", "test", "all"), help="(test, if the set has splits)")
    benchmark.add_argument("--robustness", nargs="*", metavar="KIND", help="also score degraded copies (all kinds)")
    benchmark.add_argument("--context", nargs="+", choices=("oracle", "predicted"), help="the context study")
    benchmark.add_argument("--gamma", nargs="+", type=float, dest="gammas", metavar="G")
    benchmark.add_argument("--examples", type=_count, metavar="N", help="best and worst pictures to keep")
    benchmark.add_argument("--map-cache-mb", type=_count, metavar="MB", help="maps kept for other protocols")
    benchmark.add_argument("--devices", type=_positive, metavar="N", help="processes on each node")
    benchmark.add_argument("--nodes", type=_positive, metavar="N")
    benchmark.add_argument("--workers", type=_count, metavar="N", help="threads that read images")
    benchmark.add_argument("--compile", action=argparse.BooleanOptionalAction, help="(for long runs on CUDA)")
    benchmark.add_argument("--wandb", nargs="?", const="forgeryzoo", metavar="PROJECT")
    _add_inference(benchmark)

    leaderboard = add("leaderboard", "Check results and write a site and tables")
    leaderboard.add_argument("results", nargs="+", metavar="DIR", help="folders with result files, or the files")
    leaderboard.add_argument("--out", required=True, metavar="DIR")
    leaderboard.add_argument("--rank-by", metavar="METRIC", help="(the protocol's main metric)")
    leaderboard.add_argument("--no-examples", action="store_false", dest="examples", help="for private data")


def _add_training_commands(add: Any) -> None:
    finetune = add("finetune", "Adapt a model to your data, and say whether it got better")
    finetune.add_argument("model", metavar="MODEL", help=_MODEL)
    finetune.add_argument("data", metavar="DATA", help=f"{_DATA}; or a folder of authentic images")
    finetune.add_argument("--out", required=True, metavar="DIR")
    finetune.add_argument("--minutes", type=float, metavar="N", help="of training, at most")
    finetune.add_argument("--steps", type=_positive, metavar="N", help="of training, at most")
    finetune.add_argument("--train", choices=("all", "head", "lora"), help="which weights may change")
    finetune.add_argument("--kind", choices=_KINDS, help="forge the authentic images as these (if need be)")
    finetune.add_argument("--learning-rate", type=float, metavar="R", help="(what suits the model)")
    finetune.add_argument("--batch-size", type=_positive, metavar="N", help="(what suits the model)")
    _add_splitting(finetune)

    fit = add("fit", "Train from a recipe")
    fit.epilog = "Other options override the recipe: --data.path DATA, --model.crop 256, --trainer.devices 2."
    fit.epilog += " --print_config shows them all."
    fit.add_argument("--config", required=True, metavar="RECIPE", help="a YAML file, or a name from `forgeryzoo list`")
    fit.add_argument("--out", metavar="DIR", help="(runs/RECIPE)")
    fit.add_argument("--start", metavar="MODEL", help="go on from these weights, which must fit the recipe's model")
    fit.add_argument("--licence", metavar="TEXT", help="for the weights' card")
    fit.add_argument("--compile", action=argparse.BooleanOptionalAction, help="(for long runs on CUDA)")
    fit.add_argument("--wandb", nargs="?", const="forgeryzoo", metavar="PROJECT")

    export = add("export", "Write a model as ONNX or a weights folder, or push it to the Hub")
    export.add_argument("model", metavar="MODEL", help=_MODEL)
    export.add_argument("--out", required=True, metavar="FILE.onnx|DIR|hf:OWNER/REPO")
    export.add_argument("--size", type=_positive, metavar="PIXELS", help="an ONNX window's side (the model's own)")
    export.add_argument("--half", action="store_true", help="store weights as float16")
    export.add_argument("--results", nargs="+", metavar="DIR", help="put the model's scores on its card")
    export.add_argument("--public", action="store_true", help="a new Hub repository is otherwise private")


def _add_prediction_commands(add: Any) -> None:
    predict = add("predict", "Judge images and PDFs, and write a report")
    predict.add_argument("model", metavar="MODEL", help=_MODEL)
    predict.add_argument("paths", nargs="+", metavar="PATH", help="files or folders")
    predict.add_argument("--out", required=True, metavar="DIR")
    predict.add_argument("--context", metavar="predicted|DIR", help="enhance misfit objects, or the masks in DIR")
    predict.add_argument("--gamma", type=float, metavar="G")
    predict.add_argument("--synthim", metavar="TEAM", help="also write a MediaEval SynthIM submission")
    predict.add_argument("--device", help="such as cpu or cuda:1")
    _add_inference(predict)

    serve = add("serve", "Run an upload page and a JSON API")
    serve.add_argument("--models", nargs="+", metavar="MODEL", help="(the shipped ones and ela)")
    serve.add_argument("--host", metavar="ADDRESS", help="where to listen")
    serve.add_argument("--port", type=_count, metavar="N")
    serve.add_argument("--max-mb", type=_positive, metavar="MB", help="the largest upload")
    serve.add_argument("--queue", type=_positive, metavar="N", help="uploads at once; more get 503")
    serve.add_argument("--device", help="such as cpu or cuda:1")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="forgeryzoo", description="Train, compare and run forgery detectors.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    demo = add("demo", "Compare the shipped weights on forgeries made on the spot")
    demo.add_argument("--out", metavar="DIR")
    demo.add_argument("--pages", type=_positive, metavar="N", help="made-up documents")
    add("list", "Name the detectors, recipes, protocols and suites")
    for add_group in (_add_prediction_commands, _add_scoring_commands, _add_training_commands, _add_data_commands):
        add_group(add)
    return parser


def parse(arguments: Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    parser = _parser()
    known, rest = parser.parse_known_args(arguments)
    options = vars(known)
    if options["command"] == "fit":
        options["overrides"] = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return options.pop("command"), options
