"""The five published detectors: their checkpoints, their arithmetic, and how they see a page.

Each file in papers/ lists the tensors of a checkpoint that the original project's own class wrote, and holds what that
project's code made of one photograph with those tensors set by `stand_ins`.
"""

import argparse
import hashlib
import importlib.util
import lzma
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import stand_ins
import torch

from forgeryzoo import zoo
from forgeryzoo.datamodules.common.errors import FileError, UserError
from forgeryzoo.datamodules.images.jpeg import compress
from forgeryzoo.datamodules.images.page import Page
from forgeryzoo.datamodules.images.reading import read_page
from forgeryzoo.datamodules.training.sampling import collate
from forgeryzoo.zoo.catalogue import PAPERS
from forgeryzoo.zoo.papers import checkpoints
from forgeryzoo.zoo.papers.sight import Sight
from forgeryzoo.zoo.registry import detector_class
from forgeryzoo.zoo.training.adapters import merge_lora, restrict_training
from forgeryzoo.zoo.weights.onnx import export_onnx
from helpers import box_mask, picture, plain_set, results_in

STORED = Path(__file__).parent / "papers"
needs_jpegio = pytest.mark.skipif(not importlib.util.find_spec("jpegio"), reason="needs jpegio")
on_request = pytest.mark.skipif(not os.environ.get("ALL_CHECKPOINTS"), reason="set ALL_CHECKPOINTS=1")


def stand_in(model, keep=lambda name: True):
    listing = lzma.decompress(np.load(STORED / f"{model}.npz")["tensors"].tobytes()).decode()
    rows = [row for row in map(str.split, listing.splitlines()) if keep(row[0])]
    return {name: stand_ins.tensor(name, tuple(map(int, shape)), int(gain)) for name, gain, *shape in rows}


def as_imdlbenco_saves(tensors, **run):
    return {"model": tensors, "optimizer": {"state": {}}, "epoch": 3, "args": argparse.Namespace(**run)}


def tiny(name, **options):
    return zoo.load(f"{name}.untrained", **detector_class(name).test_options | options)


@pytest.mark.parametrize(
    ("model", "shape", "run", "options"),
    [
        ("trufor.authors", (67, 93), None, {}),
        pytest.param("cat-net.authors", (67, 93), None, {}, marks=needs_jpegio),
        ("mvss-net.authors", (67, 93), None, {"window": 64}),
        ("iml-vit.imdlbenco", (67, 93), {"image_size": 256, "if_padding": True}, {}),
        pytest.param("dtd.authors", (261, 256), None, {"window": 256}, marks=needs_jpegio),
        pytest.param("trufor.imdlbenco", (67, 93), {"image_size": 64, "if_resizing": True}, {}, marks=on_request),
        pytest.param("cat-net.imdlbenco", (67, 93), {"image_size": 64, "if_resizing": True}, {}, marks=on_request),
        pytest.param("mvss-net.imdlbenco", (67, 93), {"image_size": 64, "if_resizing": True}, {}, marks=on_request),
        pytest.param("dtd.forensichub", (256, 256), {}, {"window": 256}, marks=on_request),
    ],
)
def test_the_published_network_answers_as_its_original(model, shape, run, options, tmp_path, monkeypatch):
    stored = stand_in(model) if run is None else as_imdlbenco_saves(stand_in(model), **run)
    monkeypatch.setattr(checkpoints, "unpickled", lambda _: stored)  # spares writing half a gigabyte
    detector = zoo.load(model, device="cpu", precision="float32", file="checkpoint.pth", **options)
    found, theirs = detector.detect(stand_ins.photograph(tmp_path / "a.jpg", *shape)), np.load(STORED / f"{model}.npz")
    assert theirs["map"].std() > 0.01
    for name, attribute in {"map": "heatmap", "score": "score", "confidence": "confidence"}.items():
        if name in theirs:
            np.testing.assert_allclose(stand_ins.thinned(getattr(found, attribute)), theirs[name], atol=1e-3, rtol=0)
    if "edges" in theirs:  # only training uses them
        pixels = detector.sight.seen(read_page(tmp_path / "a.jpg")).pixels
        with torch.no_grad():
            edges = detector.network.edges(detector.network.with_levels(torch.from_numpy(pixels)[None])[1])
        np.testing.assert_allclose(edges[0], theirs["edges"], atol=1e-3, rtol=0)


@pytest.fixture(scope="module")
def shallow_vit():
    return stand_in("iml-vit.imdlbenco", lambda name: ".blocks." not in name or int(name.split(".")[2]) < 3)


def test_a_checkpoint_from_imdlbenco_reaches_a_leaderboard_in_two_commands(shallow_vit, tmp_path, cli):
    torch.save(as_imdlbenco_saves(shallow_vit, image_size=64, if_resizing=True), file := tmp_path / "checkpoint-9.pth")
    data, model = plain_set(tmp_path / "data", 2, 1), f"mine=iml-vit.imdlbenco@file={file},depth=3"
    cli("benchmark", data, "--models", model, "--protocol", "imdlbenco", "--out", tmp_path / "results")
    assert "mine" in cli("leaderboard", tmp_path / "results", "--out", tmp_path / "board").out
    assert 0 < results_in(tmp_path / "results")["mine"]["metrics"]["pixel_auc"]["value"] < 1


@pytest.mark.parametrize("name", ["predict_head.extra", "encoder_net.blocks.1.norm1.bias"])
def test_one_tensor_too_many_or_too_few_is_refused(shallow_vit, name, monkeypatch):
    changed = {key: shallow_vit.get(key, torch.zeros(1)) for key in shallow_vit.keys() ^ {name}}
    monkeypatch.setattr(checkpoints, "unpickled", lambda _: changed)
    with pytest.raises(FileError, match=rf"not a checkpoint for iml-vit\.authors.*{name.rpartition('.')[2]}"):
        zoo.load("iml-vit.authors", file="a.pth", depth=3)


@pytest.mark.parametrize(
    ("model", "run", "other"),
    [("mvss-net.authors", {}, "imdlbenco"), ("cat-net.imdlbenco", {"if_predict_mask": True}, "forensichub")],
)
def test_a_checkpoint_that_would_fit_but_see_other_inputs_is_refused(model, run, other, tmp_path):
    torch.save(as_imdlbenco_saves({"a": torch.ones(1)}, **run), tmp_path / "a.pth")
    with pytest.raises(FileError, match=f"wrote it; is it one for .*{other}"):
        zoo.load(model, file=tmp_path / "a.pth")


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("old_format", [False, True])
def test_checkpoints_are_read_as_they_are_downloaded(archived, old_format, tmp_path):
    shared = torch.arange(12.0).view(3, 4)
    tensors = torch.nn.BatchNorm2d(2).state_dict(prefix="module.") | {"turned": shared.T, "part": shared[1:, 2]}
    stored = {"state_dict": tensors, "best": np.float64(0.5), "args": argparse.Namespace(side=3)}
    torch.save(stored, path := tmp_path / "a.pth.tar", _use_new_zipfile_serialization=not old_format)
    if archived:
        with zipfile.ZipFile(tmp_path / "weights.zip", "w") as archive:
            archive.write(path, "weights/a.pth.tar")
        path = tmp_path / "weights.zip"
    read = checkpoints.read_checkpoint(path)
    torch.testing.assert_close(read.tensors, {name.removeprefix("module."): one for name, one in tensors.items()})
    assert read.options == {"side": 3}


@pytest.mark.parametrize("old_format", [False, True])
def test_other_files_are_refused_and_nothing_in_them_is_run(old_format, tmp_path):
    class Makes:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "made"),)

    cases = {
        "could run code": {"model": {"a": torch.ones(1)}, "args": Makes()},
        "no state dict": [1],
        "Mask2LabelWrapper": {"model": {"base_model.a": torch.ones(1)}},
    }
    for message, stored in cases.items():
        torch.save(stored, path := tmp_path / "a.pth", _use_new_zipfile_serialization=not old_format)
        with pytest.raises(FileError, match=message):
            checkpoints.read_checkpoint(path)
    for content in (path.read_bytes()[:300], path.read_bytes()[:-2], b"", b"<!DOCTYPE html><title>Quota</title>"):
        path.write_bytes(content)
        with pytest.raises(FileError, match="download it again"):
            checkpoints.read_checkpoint(path)
    assert not (tmp_path / "made").exists()


def test_a_download_is_kept_only_if_it_has_the_published_checksum(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.hub, "get_dir", lambda: tmp_path / "cache")
    (source := tmp_path / "weights.zip").write_bytes(b"weights")
    with pytest.raises(UserError, match="checksum"):
        checkpoints.downloaded(source.as_uri(), "0" * 32)
    assert not any((tmp_path / "cache" / "checkpoints").iterdir())
    for _ in range(2):
        assert checkpoints.downloaded(source.as_uri(), hashlib.md5(b"weights").hexdigest()).read_bytes() == b"weights"
        source.unlink(missing_ok=True)


@pytest.mark.parametrize("name", PAPERS)
def test_a_name_without_a_file_says_how_to_get_one(name):
    releases = detector_class(name).releases
    assert tuple(releases) == PAPERS[name].tags
    with pytest.raises(UserError, match=rf"(https:.*{name}\.authors|{name}\.authors.*https:).* Terms: "):
        zoo.load(name)
    for tag in (tag for tag, release in releases.items() if not release.md5):
        with pytest.raises(UserError, match=rf"get .+, then name {name}\.{tag}@file=PATH\. Terms: \w"):
            zoo.load(f"{name}.{tag}")


@pytest.mark.parametrize("name", PAPERS)
def test_bfloat16_stays_close_to_float32(name):
    detector, pixels = tiny(name), picture(shape=(40, 56))
    exact, coarse = (detector.ready(precision=kind).detect(pixels).heatmap for kind in ("float32", "bfloat16"))
    assert 0 < np.abs(exact - coarse).max() < 0.05


@pytest.mark.parametrize("name", PAPERS)
def test_adapters_reach_every_backbone_and_merge_away(name):
    detector, rng = tiny(name).cpu().train(), np.random.default_rng(0)
    names = list(detector.state_dict())
    restrict_training(detector, "lora")
    view = detector.views(False).arrays(compress(picture(), 90), (0, 0, 64, 64), box_mask((64, 64)), rng)
    sum(detector.losses(collate([[view, view]]))[0].values()).backward()
    for backbone in map(detector.network.get_submodule, detector.backbones):
        learning = [key for key, one in backbone.named_parameters() if one.grad is not None and one.grad.any()]
        assert learning and all("lora_" in key for key in learning)
        merge_lora(backbone)
    assert list(detector.state_dict()) == names


@on_request
@pytest.mark.parametrize("name", PAPERS)
def test_it_exports_to_onnx(name, tmp_path):
    pytest.importorskip("onnxruntime")
    assert export_onnx(tiny(name), tmp_path / "model.onnx", 64) < 1e-4


@pytest.mark.parametrize("framing", ["resize", "pad"])
@pytest.mark.parametrize("shape", [(48, 64), (150, 301)])
def test_pixels_mask_and_map_stay_aligned(framing, shape):
    sight, mask = Sight(framing=framing, window=128, multiple=32, smallest=32), box_mask(shape, (10, 6, 60, 40))
    page = Page(np.dstack([mask * np.uint8(255)] * 3))
    seen = sight.seen(page)
    bright = seen.pixels[..., 0] > 127
    assert (sight.seen_mask(mask, seen) ^ bright).sum() < 0.15 * bright.sum()
    assert ((sight.restored(bright.astype(np.float32), page) > 0.5) ^ mask).sum() < 0.15 * mask.sum()
