"""What boards, tables and the site say, on made-up results."""

import csv
import re
import statistics

import pytest
from kills import assert_survives_kills
from made_up_results import made_up, saved
from selenium.webdriver import Keys

from browsers import DESKTOP, PHONE, in_each_browser, visit
from forgeryzoo.benchmarks import leaderboard, rank
from forgeryzoo.benchmarks.leaderboards.overviews import Overview
from forgeryzoo.benchmarks.leaderboards.tables import brief_metrics
from forgeryzoo.benchmarks.leaderboards.wording import explanation
from forgeryzoo.benchmarks.metrics.formulas import FORMULAS
from helpers import ROOT


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({}, ["pixel_f1", "image_auc"]),
        ({"subject": "faces"}, ["image_auc", "pixel_f1"]),
        ({"masks": False}, ["image_auc", "image_recall"]),
        ({"masks": False, "authentic": 0}, ["image_recall"]),
        ({"forged": 0}, ["false_alarm_rate", "false_alarm_regions"]),
    ],
)
def test_each_kind_of_set_is_ranked_by_what_suits_it_and_the_floor_never_ranks(options, shown):
    (board,) = rank([made_up("weak", 0.1, **options), made_up("all-forged", 0, **options)])
    assert brief_metrics(board)[:2] == shown
    assert [(row.name, row.rank) for row in board.rows] == [("weak", 1), ("all-forged", None)]
    assert board.rows[0].value("false_alarm_regions") == (None if options.get("authentic") == 0 else 0.5)


def test_the_chance_level_is_what_the_floor_scores():
    (board,) = rank([made_up("a", 0.5), made_up("all-forged", 0)])
    for metric in ("pixel_f1", "pixel_iou", "image_auc", "image_ap", "image_f1", "image_eer"):
        assert board.chance[metric] == pytest.approx(board.rows[1].value(metric))
    assert all("is better" in explanation(metric, 0.5) for metric in FORMULAS)


@pytest.mark.parametrize(
    ("forged", "skills", "verdict"),
    [
        (5, (0.9, 0.1), "Too few images to tell it from b."),
        (6, (0.9, 0.1), "Clearly ahead of b."),
        (12, (0.801, 0.8), "Not clearly ahead of"),
        (12, (0.5, 0.1), "No model does better than chance."),
    ],
)
def test_the_answer_says_how_sure_it_is(forged, skills, verdict):
    boards = rank([made_up(name, skill, forged=forged, authentic=20) for name, skill in zip("ab", skills, strict=True)])
    assert Overview(boards, "pixel_f1").answer().verdict.startswith(verdict)
    assert any("too few" in note for note in boards[0].notes) == (forged == 5)


def test_sets_of_one_label_say_that_a_blind_model_would_win(tmp_path):
    sets = {"clean": {"forged": 0}, "unmasked": {"authentic": 0, "masks": False}}
    results = [made_up(model, 0.5, data, **options) for model in "ab" for data, options in sets.items()]
    leaderboard(saved(tmp_path / "results", results), tmp_path / "site")
    page = (tmp_path / "site" / "index.html").read_text()
    assert re.findall(r"Flagging (\w+) would win", page) == ["everything", "nothing"]
    regions = (tmp_path / "site" / "tables" / "other-test-native" / "models-false_alarm_regions.md").read_text()
    assert "| a | **0.500** |" in regions and 'id="false_alarm_regions-with-clean-' in page


def test_a_model_tuned_on_a_test_set_is_marked_and_not_named_the_best():
    results = [made_up("tuned", 0.95, role="validation"), made_up("a", 0.8), made_up("b", 0.7)]
    (board,) = rank(results)
    assert (board.role, board.rows[0].label, Overview([board], "pixel_f1").answer().model) == ("test", "tuned ‡", "a")
    assert rank(results[:1])[0].role == "validation"


def test_tables_give_means_over_seeds_averages_and_the_best(tmp_path):
    skills = {("a", "x"): 0.9, ("a", "y"): 0.5, ("b", "x"): 0.6, ("b", "y"): 0.7}
    results = {
        (model, data, seed): made_up(f"{model}-seed{seed}", skill - 0.1 * seed, data, trained_on=["x"])
        for (model, data), skill in skills.items()
        for seed in range(3)
    }
    leaderboard(saved(tmp_path / "results", [*results.values(), made_up("partial", 0.99, "y")]), tmp_path / "site")
    f1 = {key: result["metrics"]["pixel_f1"]["value"] for key, result in results.items()}
    averages = [(f1["a", "x", seed] + f1["a", "y", seed]) / 2 for seed in range(3)]
    tables = tmp_path / "site" / "tables" / "other-test-native"
    a, b, partial = csv.DictReader((tables / "models-pixel_f1.csv").read_text().splitlines())
    expected = statistics.mean(averages), statistics.stdev(averages)
    assert (float(a["Average"]), float(a["Average sd"])) == pytest.approx(expected, abs=1e-6)
    assert (b["Model"], partial["Average"]) == ("b", "")
    assert re.findall(r"\*\*([\d.]+)", (tables / "models-pixel_f1.md").read_text()) == [
        f"{float(cell):.3f}" for cell in (a["x"], a["Average"], partial["y"])
    ]
    a_on_x, _ = csv.DictReader((tables / "generalisation-pixel_f1.csv").read_text().splitlines())
    assert (a_on_x["Trained on"], a_on_x["x marks"], a_on_x["Other sets"]) == ("x", "*", a["y"])


def test_a_killed_leaderboard_ends_as_an_unbroken_one(tmp_path):
    results = saved(tmp_path / "results", [made_up("a", 0.7), made_up("b", 0.4)])
    assert_survives_kills(lambda out: leaderboard(results, out), tmp_path)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Thirty models on twelve sets."""
    folder, results = tmp_path_factory.mktemp("large"), []
    for number in range(12):
        marks = {"subject": ("documents", "photos", "faces")[number // 5], "forged": 7}
        marks |= {"forgeries": ("people", "synthetic")[number % 2], "role": "validation" if number == 3 else "test"}
        models = {f"model-{n:02}{'-with-a-long-name' * (n % 7 == 3)}": 0.97 - n / 40 for n in range(29)}
        results += [made_up(*model, f"set-{number}", **marks) for model in (models | {"all-forged": 0}).items()]
    return leaderboard(saved(folder / "results", results), folder / "site"), folder / "site"


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    return leaderboard(ROOT / "benchmarks" / "results", site := tmp_path_factory.mktemp("committed")), site


@pytest.mark.parametrize("site", ["committed", "large"])
def test_every_link_leads_somewhere_and_every_export_is_linked(site, request):
    _, folder = request.getfixturevalue(site)
    page = re.sub(r"<script>.*</script>", "", (folder / "index.html").read_text(), flags=re.DOTALL)
    links, ids = set(re.findall(r'<a [^>]*href="([^"]*)"', page)), re.findall(r' id="([^"]*)"', page)
    files = {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.*")} - {"index.html"}
    assert {link for link in links if link[0] != "#"} == files
    assert {link[1:] for link in links - files} <= set(ids) and len(set(ids)) == len(ids)
    assert "`" not in page


@in_each_browser
@pytest.mark.parametrize("site", ["committed", "large"])
def test_the_answer_and_the_scores_are_in_sight_at_either_width(site, browser, request):
    boards, folder = request.getfixturevalue(site)
    with visit(browser, (folder / "index.html").as_uri()) as tab:
        for width, dark in ((DESKTOP, False), (PHONE, True)):
            tab.resize(width)
            tab.set_dark(dark)
            tab.one('nav [href="#best"]').click()
            assert tab.texts(".home .card h3")[:3] == ["Documents", "Photographs", "Faces"]
            assert "all-forged" not in tab.texts(".winner b") and tab.box(".winner strong")["bottom"] < 720
            assert (tab.js("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)") == dark
            tab.check_page()
            if site == "committed" and dark == (browser == "firefox"):
                tab.check_accessibility()
            tab.one('.home [href="#documents"]').send_keys(Keys.ENTER)
            assert 0 < tab.box(".matrix td")["right"] <= width
            tab.one(f'.matrix [href="#{boards[0].anchor}"]').send_keys(Keys.ENTER)
            score = tab.box(":target td.main")
            assert 0 < score["left"] < score["right"] <= width and 0 < score["bottom"] < 720
            tab.check_page()
            if site == "committed" and dark != (browser == "firefox"):
                tab.check_accessibility()


@in_each_browser
def test_a_reader_ranks_and_compares_from_the_keyboard(large, browser):
    (board, *_), folder = large
    (by_auc,) = rank([row.result for row in board.rows], "image_auc")
    with visit(browser, f"{(folder / 'index.html').as_uri()}#{board.anchor}") as tab:
        assert tab.texts(".verdict")[-2].startswith("Worse than the leader by 0.")
        tab.one(':target th[data-metric="image_auc"] button').send_keys(Keys.ENTER)
        assert tab.texts(".scores .model") == [row.name for row in by_auc.rows]
        assert tab.texts(".rank") == [str(row.rank or "Floor") for row in by_auc.rows]
        assert tab.texts(".meaning")[0].endswith("Higher is better. A model that knows nothing scores 0.500.")
        leader = by_auc.rows[0].name
        apart = {found.worse: found.significant for found in by_auc.comparisons if found.better == leader}
        said = tab.js("[...document.querySelectorAll(':target .verdict')].map(one => one.textContent)")[1:]
        assert [words.split()[0] for words in said] == ["Worse" if apart[r.name] else "No" for r in by_auc.rows[1:]]

        colours = "[...document.querySelectorAll(arguments[0])].map(one => getComputedStyle(one).color)"
        lines = tab.js(colours, ":target figure:first-child .plot g")
        assert len(set(lines)) == 30 and set(lines) == set(tab.js(colours, "#models .swatch"))
        tab.all(":target .legend button")[10].send_keys(Keys.SPACE)
        assert set(tab.js(colours, ".picked")) == {tab.js(colours, ":target .legend .swatch")[10]}
        tab.one(":target .finder input").send_keys("L-07, el-21")
        assert sorted(tab.texts(".scores .model")) == ["all-forged", "model-07", "model-21"]
        tab.one(":target .finder input").send_keys(Keys.BACKSPACE * 11)
        tab.one(":target .scores .model").send_keys(Keys.ENTER)
        assert len(tab.texts(".record tbody tr")) == 12
        tab.wait(lambda: tab.driver.title.startswith(leader))
