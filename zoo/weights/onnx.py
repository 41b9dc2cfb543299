"""A localiser's network as ONNX, checked against PyTorch."""

import importlib.util
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...datamodules.common.errors import FileError, UserError
from ...datamodules.common.files import PathLike, remove_scratch, replacing
from ...datamodules.common.outputs import claim_file
from ...datamodules.forge.documents.render import render_page
from ...datamodules.images.jpeg import compress
from ...datamodules.images.page import cut
from ..detector import Detector
from ..inference.tuned_copy import tuned_copy
from ..localiser import Graph, Localiser

TOLERANCE = 1e-3
_PRODUCER = "forgeryzoo"
_INPUTS = ("pixels", "table", "coefficients")


class _Exported(nn.Module):
    def __init__(self, network: nn.Module, graph: Graph) -> None:
        super().__init__()
        self.network, self.function = network, graph.function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.function(self.network, *inputs)


def _write(network: nn.Module, graph: Graph, path: Path) -> float:
    import onnxruntime

    module = _Exported(network, graph).eval()
    arrays = [np.ascontiguousarray(array[None]) for array in graph.inputs]
    tensors = tuple(map(torch.from_numpy, arrays))
    with torch.no_grad(), replacing(path) as scratch:
        expected = module(*tensors)
        names = {"input_names": _INPUTS[: len(arrays)], "output_names": graph.outputs[: len(expected)]}
        program = torch.onnx.export(module, tensors, dynamo=True, verbose=False, **names)  # type: ignore[arg-type]
        assert program is not None
        for node in program.model.graph.all_nodes():  # stack traces would publish this machine's paths
            node.metadata_props.clear()
        program.model.producer_name = _PRODUCER
        program.save(scratch, external_data=False)
        session = onnxruntime.InferenceSession(scratch, providers=["CPUExecutionProvider"])
        outputs = session.run(None, dict(zip(_INPUTS, arrays, strict=False)))
        gap = max(
            float(np.abs(output - wanted.numpy()).max()) for output, wanted in zip(outputs, expected, strict=True)
        )
        if not gap <= TOLERANCE:
            raise FileError(path, f"not written: ONNX Runtime differs from PyTorch by {gap:.2g}")
    return gap


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return _PRODUCER.encode() in file.read(16)  # the second field of the file


def export_onnx(detector: Detector, out: PathLike, size: int | None = None) -> float:
    """Write the network for one window of `size`. Returns the largest difference from PyTorch's output."""
    if not isinstance(detector, Localiser):
        raise UserError("only localisers export to ONNX, such as diffnet and segmenter")
    size, out = size or detector.window, Path(out)
    detector.check_sides(size)
    # A JPEG, because its quotients lie far from the rounding ties on which two runtimes may differ.
    page = compress(cut(render_page(np.random.default_rng(0)), (0, 0, size, size), 240), 75)
    window, detector.window = detector.window, size
    graphs, detector.window = detector.graphs(page), window
    paths = {suffix: claim_file(out.with_stem(out.stem + suffix), (), _is_ours) for suffix in graphs}
    if missing := " ".join(name for name in ("onnxscript", "onnxruntime") if not importlib.util.find_spec(name)):
        raise UserError(f"ONNX export needs `pip install {missing}`; onnxruntime has builds for Python up to 3.14")
    network = tuned_copy(detector.network, torch.float32).cpu()
    gap = max(_write(network, graph, paths[suffix]) for suffix, graph in graphs.items())
    remove_scratch(out.parent)
    return gap
