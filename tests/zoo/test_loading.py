import copy
import json

import numpy as np
import pytest
import torch

from forgeryzoo import zoo
from forgeryzoo.datamodules import UserError
from forgeryzoo.zoo.hdff import Hdff
from forgeryzoo.zoo.prediction import Prediction
from forgeryzoo.zoo.registry import detector_class
from forgeryzoo.zoo.weights.onnx import export_onnx
from helpers import box_mask, picture, put


@pytest.fixture
def weights(tmp_path):
    Hdff(**Hdff.test_options).save(tmp_path / "weights")
    return tmp_path / "weights"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("difnet", "the detectors are .*diffnet, edger"),
        ("segmenter", "segmenter.untrained"),
        ("diffnet.best", "choose from: doc, tdoc, untrained"),
        ("diffnet.doc@file=nowhere.safetensors", "no such file"),
        ("hdff.untrained@colour=red", "bad options for hdff"),
        ("diffnet.untrained@window=100", "multiples of 32"),
        ("segmenter.untrained@decoder=nonet", "nonet"),
    ],
)
def test_a_wrong_model_says_what_would_be_right(model, message):
    with pytest.raises(UserError, match=message):
        zoo.load(model)


def test_weights_load_strictly(weights):
    with pytest.raises(UserError, match="do not fit"):
        zoo.load(weights, widths=[8, 16, 16, 16])
    card = json.loads((weights / "card.json").read_text())
    Hdff(**Hdff.test_options).save(weights)
    with pytest.raises(UserError, match="not the file that its card describes"):
        zoo.load(put(weights / "card.json", card).parent)
    with pytest.raises(UserError, match="not a whole safetensors"):
        zoo.load(put(weights / "weights.safetensors", b"\x80\x04").parent)
    with pytest.raises(UserError, match="upgrade forgeryzoo"):
        zoo.load(put(weights / "card.json", card | {"version": 2}).parent)


def test_changed_weights_change_the_next_prediction(weights):
    detector = zoo.load(weights)
    before = detector.detect(picture()).score
    duplicate = copy.deepcopy(detector)
    detector.network.head[5].bias.data[1] += 1
    with torch.inference_mode():
        assert detector.detect(picture()).score > before == duplicate.detect(picture()).score


def test_regions_are_the_connected_areas_largest_first():
    heatmap = (0.9 * box_mask() + 0.6 * box_mask(box=(40, 30, 44, 33))).astype(np.float32)
    found = [(region.box, region.area, round(region.score, 3)) for region in Prediction(0.9, heatmap).regions]
    assert found == [((8, 4, 30, 20), 352, 0.9), ((40, 30, 44, 33), 12, 0.6)]


@pytest.mark.parametrize(("name", "size"), [("diffnet", 128), ("edger", 64), ("segmenter", 64), ("vit-lora", 112)])
def test_onnx_gives_the_detectors_map(tmp_path, name, size):
    onnxruntime = pytest.importorskip("onnxruntime")

    options = {"branch": "segmentation"} if name == "edger" else {}
    detector = zoo.create(name, **detector_class(name).test_options | options).ready("cpu", "float32")
    detector.map_offset.fill_(1.5)
    assert export_onnx(detector, tmp_path / "model.onnx", size) < 1e-4
    session, pixels = onnxruntime.InferenceSession(tmp_path / "model.onnx"), picture(3, (size, size))
    inputs = {"pixels": pixels[None]} | (
        {"table": np.ones((1, 8, 8), np.int32)} if name in ("diffnet", "edger") else {}
    )
    np.testing.assert_allclose(session.run(["map"], inputs)[0][0], detector.detect(pixels).heatmap, atol=1e-4)
    assert (tmp_path / "model-heatmap.onnx").exists() == (name == "edger")
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()
