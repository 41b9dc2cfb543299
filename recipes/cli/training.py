"""The commands that train and share models."""

import argparse
from typing import Any

from ... import recipes
from .arguments import DATA, KINDS, MODEL, Add, add_splitting, count, positive
from .terminal import print_boards


def run_finetune(**options: Any) -> None:
    outcome = recipes.finetune(**options)
    print_boards([outcome.board])
    print(f"{outcome.verdict}\nModel: {options['out']}\nCurves: {options['out']}/curves.png")


def run_fit(**options: Any) -> None:
    recipes.fit(**options)


def run_export(**options: Any) -> None:
    print(recipes.export(**options))


def add_commands(add: Add) -> None:
    finetune = add(
        "finetune",
        "Adapt a model to your data, and say whether it got better",
        run_finetune,
        "recipes/train/finetuning.py",
    )
    finetune.add_argument("model", metavar="MODEL", help=MODEL)
    finetune.add_argument("data", metavar="DATA", help=f"{DATA}; or a folder of authentic images")
    finetune.add_argument("--out", required=True, metavar="DIR")
    finetune.add_argument(
        "--minutes", type=float, metavar="N", help="of training, at most; the rest adds a quarter, or a minute (10)"
    )
    finetune.add_argument("--steps", type=positive, metavar="N", help="of training, at most")
    finetune.add_argument(
        "--train", choices=("all", "head", "lora"), help="which weights may change (those that the model trains)"
    )
    finetune.add_argument("--kind", choices=KINDS, help="forge the authentic images as these (if need be)")
    finetune.add_argument("--learning-rate", type=float, metavar="R", help="(what suits the model)")
    finetune.add_argument("--batch-size", type=positive, metavar="N", help="(what suits the model)")
    add_splitting(finetune)
    finetune.add_argument("--wandb", nargs="?", const="forgeryzoo", metavar="PROJECT")

    fit = add("fit", "Train from a recipe", run_fit)
    fit.epilog = "Other options override the recipe: --data.path DATA, --model.crop 256, --trainer.devices 2."
    fit.epilog += " --print_config shows them all."
    fit.add_argument("--config", required=True, metavar="RECIPE", help="a YAML file, or a name from `forgeryzoo list`")
    fit.add_argument("--out", metavar="DIR", help="(runs/RECIPE)")
    fit.add_argument("--start", metavar="MODEL", help="go on from these weights, which must fit the recipe's model")
    fit.add_argument("--seed", type=count, help="of the starting weights, the batches and the forging (0)")
    fit.add_argument("--licence", metavar="TEXT", help="for the weights' card")
    fit.add_argument("--compile", action=argparse.BooleanOptionalAction, help="(for long runs on CUDA)")
    fit.add_argument("--wandb", nargs="?", const="forgeryzoo", metavar="PROJECT")

    export = add("export", "Write a model as ONNX or a weights folder, or push it to the Hub", run_export)
    export.add_argument("model", metavar="MODEL", help=MODEL)
    export.add_argument("--out", required=True, metavar="FILE.onnx|DIR|hf:OWNER/REPO")
    export.add_argument("--size", type=positive, metavar="PIXELS", help="an ONNX window's side (the model's own)")
    export.add_argument("--half", action="store_true", help="store weights as float16")
    export.add_argument("--results", nargs="+", metavar="DIR", help="put the model's scores on its card")
    export.add_argument("--public", action="store_true", help="a new Hub repository is otherwise private")

    for command in (finetune, fit, export):
        command.add_argument("--script", nargs="+", metavar="FILE", help="your Python files that register detectors")
