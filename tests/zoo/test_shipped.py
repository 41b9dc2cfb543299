import pytest

from forgeryzoo import zoo
from forgeryzoo.benchmarks import benchmark, leaderboard
from forgeryzoo.datamodules import forge_data
from forgeryzoo.recipes.configs import RECIPES
from forgeryzoo.zoo.registry import SHIPPED, shipped_names
from helpers import ROOT, SHARED, needs_shared


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The committed results, each recomputed from its records."""
    boards = leaderboard(ROOT / "benchmarks" / "results", tmp_path_factory.mktemp("site"))
    return [row.result for board in boards for row in board.rows]


def test_all_weights_together_fit_in_40_mib():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.glob("*/*")) <= 40 * 2**20


@pytest.mark.downloads
@pytest.mark.parametrize("name", shipped_names())
def test_a_card_is_whole_and_its_scores_are_the_committed_results(published, name):
    detector = zoo.load(name)
    card = detector.card
    assert card.recipe["name"] in RECIPES and card.licence != "unspecified" and card.calibration and card.sources
    assert all(card.about[key] for key in ("purpose", "data", "limits", "scores"))
    ours = {result["split"]["fingerprint"]: result for result in published if result["model"] == name}
    assert {(r["weights"]["digest"], r["seen_in_training"]) for r in ours.values()} == {(detector.digest(), 0)}
    assert {score["fingerprint"] for score in card.about["scores"]} == ours.keys()
    for score in card.about["scores"]:
        for metric, value in score["metrics"].items():
            assert value == ours[score["fingerprint"]]["metrics"][metric]["value"]


def test_diffnet_finds_edits_on_fresh_pages(tmp_path):
    data = forge_data("render:7", "documents", tmp_path / "data", variants=1, seed=77)
    (result,) = benchmark(data, ["diffnet"], out=tmp_path / "results", examples=0)
    assert result["metrics"]["pixel_f1"]["value"] > 0.3


@needs_shared
def test_a_committed_result_comes_out_again(published, tmp_path):
    (fresh,) = benchmark(SHARED / "rtm", ["diffnet"], out=tmp_path, examples=0, precision="float32")
    (stored,) = (r for r in published if (r["model"], r["split"]) == ("diffnet", fresh["split"]))
    for metric in ("pixel_f1", "pixel_auc"):
        assert fresh["metrics"][metric]["value"] == pytest.approx(stored["metrics"][metric]["value"], abs=0.002)
