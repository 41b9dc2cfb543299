"""The commands that check files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ... import recipes
from .arguments import MODEL, Add, add_inference, count, positive

_COUNTED = {
    "forged": "forged",
    "no evidence": "with no evidence found",
    "cannot judge": "that cannot be judged",
    "error": "unreadable",
    "passed over": "passed over",
}


def run_predict(model: str, also: Sequence[str] = (), **options: Any) -> int:
    counts = recipes.predict([model, *also], **options)
    print(", ".join(f"{counts[key]} {words}" for key, words in _COUNTED.items() if counts[key] or key == "forged"))
    out = Path(options["out"])
    print(f"Report: {out / 'report.html'}\nLines: {out / 'predictions.jsonl'}\nSpreadsheet: {out / 'predictions.csv'}")
    return 1 if counts["error"] else 0


def run_serve(**options: Any) -> None:
    recipes.serve(**options)


def add_commands(add: Add) -> None:
    predict = add("predict", "Judge images and PDFs, and write a report", run_predict, "recipes/prediction.py")
    predict.add_argument("model", metavar="MODEL", help=MODEL)
    predict.add_argument("paths", nargs="+", metavar="PATH", help="files or folders")
    predict.add_argument("--out", required=True, metavar="DIR")
    predict.add_argument("--also", nargs="+", action="extend", metavar="MODEL", help="more models, to compare")
    predict.add_argument("--context", metavar="predicted|DIR", help="enhance misfit objects, or the masks in DIR")
    predict.add_argument("--gamma", type=float, metavar="G")
    predict.add_argument("--synthim", metavar="TEAM", help="also write a MediaEval SynthIM submission")
    add_inference(predict)

    serve = add("serve", "Run an upload page and a JSON API", run_serve, "recipes/web/serving.py")
    serve.add_argument("--models", nargs="+", metavar="MODEL", help="(auto, the shipped ones and ela)")
    serve.add_argument("--host", metavar="ADDRESS", help="where to listen")
    serve.add_argument("--port", type=count, metavar="N")
    serve.add_argument("--max-mb", type=positive, metavar="MB", help="the largest upload")
    serve.add_argument("--queue", type=positive, metavar="N", help="uploads at once; more get 503")

    for command in (predict, serve):
        command.add_argument("--device", help="such as cpu or cuda:1")
        command.add_argument("--script", nargs="+", metavar="FILE", help="your Python files that register detectors")
