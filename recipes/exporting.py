"""`export`: a model as ONNX, as a weights folder, or on the Hugging Face Hub."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..datamodules.common.errors import FileError, UserError
from ..datamodules.common.files import PathLike
from ..zoo import load
from ..zoo.detector import Detector
from ..zoo.weights.loading import split_options

_ON_THE_CARD = ("pixel_f1", "pixel_auc", "image_auc", "image_accuracy", "false_alarm_rate")


def _score(result: dict[str, Any]) -> dict[str, Any]:
    figures = {name: result["metrics"][name] for name in _ON_THE_CARD if result["metrics"][name]["value"] is not None}
    return {
        **{key: result["split"][key] for key in ("data", "fingerprint", "synthetic", "forged", "authentic")},
        **{key: result.get(key) for key in ("role", "seen_in_training")},
        "split": result["split"]["name"],
        "protocol": result["protocol"]["name"],
        "metrics": {name: figure["value"] for name, figure in figures.items()},
        "intervals": {name: [figure["low"], figure["high"]] for name, figure in figures.items()},
    }


def _scores(detector: Detector, places: Sequence[PathLike]) -> list[dict[str, Any]]:
    """From the results that were measured on these very weights."""
    from ..benchmarks.leaderboards.publishing import result_files
    from ..benchmarks.metrics.result_file import read_result

    results, digest = map(read_result, result_files(places)), detector.digest()
    scores = [_score(result) for result in results if result["weights"]["digest"] == digest]
    if not scores:
        raise FileError(places[0], "holds no result of these weights; benchmark this very model first")
    return scores


def export(
    model: PathLike,
    out: PathLike,
    *,
    size: int | None = None,
    half: bool = False,
    results: Sequence[PathLike] = (),
    public: bool = False,
) -> str:
    """Write to `FILE.onnx`, `hf:OWNER/REPO` or a folder, and say what was done.

    `half` stores matrices and kernels as float16. The scores in `results` go on the card.
    """
    as_onnx = Path(out).suffix.lower() == ".onnx"
    if (half or results or public) if as_onnx else size:
        raise UserError("--size is for FILE.onnx; --half, --results and --public are for a folder or hf:OWNER/REPO")
    detector = load(model, device="cpu", precision="float32")
    if as_onnx:
        from ..zoo.weights.onnx import export_onnx

        return f"Wrote {out}; ONNX Runtime agrees with PyTorch within {export_onnx(detector, out, size):.1e}"
    from ..zoo.weights.sharing import push, write_folder

    if results:
        detector.card.about["scores"] = _scores(detector, results)
    if str(out).startswith("hf:"):
        return f"Wrote hf:{push(detector, str(out).removeprefix('hf:'), half, public)}"
    write_folder(detector, out, half, inputs=list(Path(split_options(model)[0]).glob("*")))
    return f"Wrote {out}"
