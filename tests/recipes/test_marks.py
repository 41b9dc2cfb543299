from forgeryzoo.recipes.web.marks import coverage, gather
from forgeryzoo.zoo.prediction import Finding

HERE, NEARLY, ABOVE, BELOW = (0, 50, 40, 70), (2, 50, 44, 72), (0, 0, 40, 20), (0, 80, 40, 100)


def test_all_that_was_found_at_one_place_shares_a_mark():
    traces, elsewhere = Finding("traces", "Grain.", NEARLY, 0.9), Finding("traces", "Grain.", ABOVE, 0.6)
    copies = [Finding("copy", "A copy.", HERE, 0.8, source) for source in (ABOVE, BELOW)]
    first, second = gather([traces, *copies, elsewhere])
    assert (first.box, first.findings, first.sources) == (HERE, [traces, copies[0]], [ABOVE, BELOW])
    assert (second.box, second.findings, second.sources) == (ABOVE, [elsewhere], [])


def test_overlapping_tiles_are_one_mark_and_shade_most_where_they_agree():
    tiles = [Finding("tile", "Edited.", (left, 0, left + 50, 100), 0.9) for left in (0, 25)]
    assert [mark.findings for mark in gather(tiles)] == [tiles[:1]]
    assert coverage(tiles, (100, 100))[0, 50::100].tolist() == [0.5, 1, 0.5, 0]
