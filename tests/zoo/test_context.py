import numpy as np
import pytest
import torch
from PIL import Image

from forgeryzoo.datamodules import Page, UserError, read_page
from forgeryzoo.zoo import Prediction
from forgeryzoo.zoo.context import ContextFinder, SceneObject, enhance
from forgeryzoo.zoo.context.judges import LanguageJudge
from helpers import SHARED, box_mask, needs_shared, picture

HEATMAP = np.random.default_rng(0).random((48, 64), np.float32)


def test_gamma_one_changes_nothing():
    np.testing.assert_array_equal(enhance(Prediction(0.3, HEATMAP), box_mask(), 1).heatmap, HEATMAP)


def test_only_the_context_is_raised_and_never_past_one():
    enhanced, mask = enhance(Prediction(0.3, HEATMAP), box_mask()), box_mask()
    np.testing.assert_array_equal(enhanced.heatmap[~mask], HEATMAP[~mask])
    np.testing.assert_allclose(enhanced.heatmap[mask], np.minimum(5 * HEATMAP[mask], 1))
    with pytest.raises(UserError, match="at least 1"):
        enhance(enhanced, mask, 0.5)


@pytest.fixture(scope="module")
def finder():
    return ContextFinder()


@pytest.mark.downloads
def test_real_models_run_on_any_page(finder):
    assert not finder(Page(picture(0, (1, 1)))).any()
    scene, objects = (
        Image.fromarray(picture(0, (96, 128))),
        [SceneObject("dog", (0, 0, 40, 40)), SceneObject("bus", (0, 0, 40, 40))],
    )
    scores = finder.judge(scene, objects)
    assert scores[0] != scores[1] and all(0 <= score < 1 for score in scores)


@pytest.mark.downloads
def test_a_vision_language_model_can_judge():
    judge = LanguageJudge("HuggingFaceTB/SmolVLM-256M-Instruct", torch.device("cpu"))
    judge.processor.image_processor.do_image_splitting = False  # 17 times less work
    (score,) = judge(Image.fromarray(picture(0, (96, 128))), [SceneObject("dog", (0, 0, 40, 40))])
    assert 0.01 < score < 0.99


@needs_shared
@pytest.mark.downloads
def test_a_photograph_keeps_its_own_objects_and_rejects_a_stranger(finder, monkeypatch):
    page = read_page(SHARED / "coco" / "images" / "000000000071.jpg")
    with torch.inference_mode():
        scene = Image.fromarray(page.pixels)
        train = finder.propose(scene)[0]
    strangers = [SceneObject(name, train.box) for name in ("pizza", "couch", "teddy bear")]
    fits, *others = finder.judge(scene, [train, *strangers])
    assert fits + 0.25 < min(others)
    monkeypatch.setattr(finder, "judge", lambda scene, objects: [found == train for found in objects])
    np.testing.assert_array_equal(finder(page), box_mask(page.shape, train.box))
