"""The commands that check files."""

from typing import Any

from ... import recipes
from .arguments import MODEL, Add, add_inference, count, positive


def run_predict(**options: Any) -> int:
    counts = recipes.predict(**options)
    print(f"{counts['forged']} forged, {counts['authentic']} authentic, {counts['error']} unreadable")
    print(f"Report: {options['out']}/report.html\nLines: {options['out']}/predictions.jsonl")
    return 1 if counts["error"] else 0


def run_serve(**options: Any) -> None:
    recipes.serve(**options)


def add_commands(add: Add) -> None:
    predict = add("predict", "Judge images and PDFs, and write a report", run_predict, "recipes/prediction.py")
    predict.add_argument("model", metavar="MODEL", help=MODEL)
    predict.add_argument("paths", nargs="+", metavar="PATH", help="files or folders")
    predict.add_argument("--out", required=True, metavar="DIR")
    predict.add_argument("--context", metavar="predicted|DIR", help="enhance misfit objects, or the masks in DIR")
    predict.add_argument("--gamma", type=float, metavar="G")
    predict.add_argument("--synthim", metavar="TEAM", help="also write a MediaEval SynthIM submission")
    predict.add_argument("--device", help="such as cpu or cuda:1")
    add_inference(predict)

    serve = add("serve", "Run an upload page and a JSON API", run_serve, "recipes/web/serving.py")
    serve.add_argument("--models", nargs="+", metavar="MODEL", help="(the shipped ones and ela)")
    serve.add_argument("--host", metavar="ADDRESS", help="where to listen")
    serve.add_argument("--port", type=count, metavar="N")
    serve.add_argument("--max-mb", type=positive, metavar="MB", help="the largest upload")
    serve.add_argument("--queue", type=positive, metavar="N", help="uploads at once; more get 503")
    serve.add_argument("--device", help="such as cpu or cuda:1")
