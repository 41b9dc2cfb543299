"""The CUDA path: on a GPU if there is one, and otherwise as far as a CPU can take it."""

import importlib.util
import os
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch

from forgeryzoo import zoo
from forgeryzoo.datamodules import UserError
from forgeryzoo.datamodules.common.errors import HubError
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.zoo.diffnet import DiffNet
from forgeryzoo.zoo.inference import compiling
from forgeryzoo.zoo.inference.batching import exact_precision, run_batched
from forgeryzoo.zoo.inference.settings import Inference
from forgeryzoo.zoo.registry import shipped_names
from helpers import box_mask, picture
from stored_outputs import STORED, gap

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="no CUDA device")
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no Triton")

FUSED = """
import sys, torch
from forgeryzoo.zoo.diffnet import fused
from forgeryzoo.zoo.diffnet.discrepancy import fused_magnitudes, mixed_magnitudes
torch.manual_seed(0)
torch.backends.cudnn.allow_tf32 = False
fused._TILES_PER_SUM = 1
shapes = (2, 70, 4, 5), (2, 70, 1, 7, 7), (2, 70)
inputs = [torch.randn(shape, device=sys.argv[1], requires_grad=True) for shape in shapes]
answers = []
traced = torch.compile(fused_magnitudes, backend="aot_eager", fullgraph=True)
for function in (mixed_magnitudes, fused_magnitudes, traced):
    mixed, activity = function(*inputs, True)
    answers.append([mixed, activity, *torch.autograd.grad((mixed / 9).sin().sum() + activity.sqrt().sum(), inputs)])
for answer in answers[1:]:
    torch.testing.assert_close(answer, answers[0], atol=1e-3, rtol=1e-3)
torch.testing.assert_close(fused_magnitudes(*inputs, False)[0], answers[1][0])
"""


@needs_triton
def test_the_fused_operation_and_its_gradients_equal_the_plain_ones():
    interpreted = {"TRITON_INTERPRET": "1"} if DEVICE == "cpu" else {}
    subprocess.run([sys.executable, "-c", FUSED, DEVICE], env=os.environ | interpreted, check=True)


@needs_triton
@pytest.mark.parametrize("kernel", ["_forward", "_to_input", "_to_taps"])
def test_the_kernels_compile_for_an_h100(kernel, tmp_path, monkeypatch):
    import triton
    from triton.backends.compiler import GPUTarget

    from forgeryzoo.zoo.diffnet import fused

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    function, settings = (
        getattr(fused, kernel),
        {"KEEP": True, "TILES": 32, "PIXELS": fused.PIXELS, "CHANNELS": fused.CHANNELS},
    )
    kinds = dict.fromkeys(("count", "height", "width", "channels"), "i32") | dict.fromkeys(settings, "constexpr")
    kinds |= dict.fromkeys(("taps", "contract", "activity"), "*fp32")
    signature = {name: kinds.get(name, "*bf16") for name in function.arg_names}
    source = triton.compiler.ASTSource(function, signature, {k: v for k, v in settings.items() if k in signature})
    assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]


def test_diffnet_compiles_to_one_graph_that_gives_the_same_losses_and_maps(monkeypatch):
    # Generating code for a CPU takes minutes; tracing both passes is the part that CUDA shares.
    compile_for_real, backend = torch.compile, "inductor" if DEVICE == "cuda" else "aot_eager"
    monkeypatch.setattr(
        torch, "compile", lambda f, **options: compile_for_real(f, backend=backend, fullgraph=True, **options)
    )
    torch.manual_seed(0)
    detector, page = DiffNet(**DiffNet.test_options).ready(DEVICE, "float32"), compress(picture(0, (128, 128)), 80)
    arrays = {"pixels": page.pixels, "table": page.table, "mask": box_mask((128, 128))}
    batch, answers = {key: torch.tensor(np.stack([value] * 2), device=DEVICE) for key, value in arrays.items()}, []
    detector.inference.batch_size = 1
    for _ in range(2):
        loss = detector.training_step(batch, 0)
        answers.append(
            [
                loss,
                *torch.autograd.grad(loss, detector.network.discrepancy[0].neighbours),
                detector.detect_many([page] * 3)[2].heatmap,
            ]
        )
        detector.inference.use_compiler(detector.network)
    assert detector.inference.compiled
    torch.testing.assert_close(*answers, atol=1e-3, rtol=1e-2)


def doubled_windows(settings, sides, function=lambda batch: (2 * batch,)):
    windows = [(number, (np.full((side, side), number, np.float32),)) for number, side in enumerate(sides)]
    answers = run_batched(function, windows, torch.device(DEVICE), settings)
    assert [(number, values.max()) for number, (values,) in answers] == [(n, 2 * n) for n in range(len(sides))]


def test_few_shapes_are_compiled_however_many_come(monkeypatch):
    graphs, compile_for_real = [], torch.compile
    monkeypatch.setattr(torch, "compile", partial(compile_for_real, backend=lambda graph, _: graphs.append(1) or graph))
    doubled_windows(Inference(batch_size=2, compiled=True), [side for side in range(8, 63) for _ in range(7)])
    assert len(graphs) == 4


def test_a_run_goes_on_if_compiling_fails(monkeypatch, caplog):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=lambda graph, _: 1 / 0))
    doubled_windows(settings := Inference(batch_size=1, compiled=True), [8] * 5, lambda batch: (batch + batch,))
    assert settings.compiled is False


def test_batches_shrink_for_good_when_memory_runs_out():
    sizes = []

    def hungry(batch):
        sizes.append(len(batch))
        if batch.numel() > 3 * 64:
            raise torch.OutOfMemoryError
        return (2 * batch,)

    doubled_windows(Inference(batch_size=8), [8] * 12, hungry)
    assert sizes == [8, 4, 2, 2, 2, 2, 2, 2]
    with pytest.raises(UserError, match="smaller @window"):
        doubled_windows(Inference(), [16], hungry)


def test_float32_is_not_tf32_and_the_setting_is_put_back():
    assert torch.backends.cudnn.allow_tf32
    with exact_precision(torch.device("cuda"), torch.float32):
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize("options", [{}, {"dct": "lattices", "grain": True, "objective": "pages"}])
def test_a_step_of_diffnet_never_waits_for_a_value(options):
    """Tensors on the meta device have no values, so reading one raises."""
    detector = DiffNet(**DiffNet.test_options | options).to("meta")
    shapes = {"pixels": (2, 128, 128, 3), "table": (2, 8, 8), "mask": (2, 128, 128)}
    batch = {name: torch.empty(shape, dtype=torch.uint8, device="meta") for name, shape in shapes.items()}
    with patch("torch.autocast", lambda *_, **__: nullcontext()), patch("torch.is_autocast_enabled", lambda _: False):
        sum(detector.losses(batch)[0].values()).backward()
    assert detector.network.fusion.out.weight.grad.is_meta


def test_only_long_runs_on_cuda_compile(monkeypatch):
    assert not compiling.worth_compiling(torch.device("cpu"), images=10**9)
    monkeypatch.setattr(compiling, "can_compile", lambda device: True)
    assert [compiling.worth_compiling(torch.device("cuda"), seconds=seconds) for seconds in (900, 7200)] == [
        False,
        True,
    ]


@pytest.mark.downloads
@pytest.mark.parametrize("name", shipped_names())
def test_shipped_weights_give_their_stored_outputs_in_batches(name):
    """Trained weights, since an untrained DiffNet ignores its DCT branch."""
    if DEVICE != "cuda" and name not in ("diffnet", "hdff"):
        pytest.skip("on a CPU, test_stored.py checks the larger ones")
    try:
        detector, stored = zoo.load(name, device=DEVICE, precision="float32"), STORED / "shipped" / f"{name}.npz"
    except HubError:
        pytest.skip("its backbone is not cached, and there is no network")
    detector.inference.batch_size = 3
    assert gap(detector, stored) < 5e-3
    assert gap(detector.ready(DEVICE), stored, np.mean) < 0.03


@needs_cuda
@pytest.mark.parametrize("name", ["diffnet", "edger", "hdff", "docdet", "vit-lora"])
def test_small_trained_weights_give_the_outputs_of_a_cpu(name):
    folder = STORED / "version-1" / name
    assert gap(zoo.load(folder, device="cuda", precision="float32"), folder / "outputs.npz") < 5e-3
    assert gap(zoo.load(folder, device="cuda"), folder / "outputs.npz", np.mean) < 0.03
