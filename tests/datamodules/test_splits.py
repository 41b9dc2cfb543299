from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgeryzoo.datamodules import Sample, UserError, audit_data, forge_data, load_example, open_data, split_data
from forgeryzoo.datamodules.common.hashing import content_hashes
from forgeryzoo.datamodules.curation.splits import assign_groups
from helpers import SHARED, box_mask, needs_shared, picture, plain_set, put

SHAPE = (192, 256)
MASK = box_mask(SHAPE, (40, 30, 130, 110))


def edited(seed):
    return np.where(MASK[..., None], picture(100 + seed, SHAPE), picture(seed, SHAPE))


@given(st.lists(st.integers(0, 12), min_size=3, max_size=60).filter(lambda g: len(set(g)) >= 3), st.integers(0, 9))
def test_no_split_is_empty_and_order_does_not_matter(groups, seed):
    samples = [Sample(str(n), "", n % 3 == 0, group=str(group)) for n, group in enumerate(groups)]
    shares = {"train": 0.8, "val": 0.1, "test": 0.1}
    assigned = assign_groups(samples, shares, seed)
    assert set(assigned.values()) == set(shares)
    assert assign_groups(samples[::-1], shares, seed) == assigned


def test_every_kind_is_shared_out_as_asked():
    samples = [Sample(str(n), "", n < 40, kind=("a", "b")[n % 2] if n < 40 else None) for n in range(200)]
    assigned = assign_groups(samples, {"train": 70, "val": 10, "test": 20}, 0)
    counts = Counter((assigned[sample.group], sample.kind) for sample in samples)
    assert [counts["test", kind] for kind in ("a", "b", None)] == [4, 4, 32]
    assert assign_groups(samples, {"train": 70, "val": 10, "test": 20}, 1) != assigned


def test_rare_kinds_do_not_all_go_to_training():
    samples = [Sample(str(n), "", True, kind=str(n)) for n in range(100)]
    assert Counter(assign_groups(samples, {"train": 80, "test": 20}, 0).values()) == {"train": 80, "test": 20}


def test_groups_are_found_where_names_do_not_give_them(tmp_path):
    for seed in range(8):
        smaller = cv2.resize(picture(seed, SHAPE), None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
        for name, pixels, mask in (
            ("a", picture(seed, SHAPE), MASK & False),
            ("b", edited(seed), MASK),
            ("c", smaller, MASK & False),
        ):
            put(tmp_path / "images" / f"{name}{seed}.jpg", pixels, quality=70)
            put(tmp_path / "masks" / f"{name}{seed}.png", mask)
    members = defaultdict(set)
    for sample in split_data(tmp_path).samples:
        members[sample.group, sample.split].add(sample.id[-5])
    assert sorted(map(sorted, members.values())) == [[str(seed)] for seed in range(8)]


def test_an_official_test_split_is_kept_and_its_copies_leave_training(tmp_path):
    for seed in range(8):
        put(tmp_path / "train" / "real" / f"{seed}.png", picture(seed, SHAPE))
    put(tmp_path / "test" / "fake" / "x.png", edited(0))
    manifest = split_data(tmp_path)
    assert [sample.id for sample in manifest.select("test").samples] == ["test/fake/x.png"]
    assert [problem.id for problem in manifest.problems] == ["train/real/0.png"]
    assert manifest.splits == ["train", "val", "test"]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_sources_are_recovered_from_a_pool_and_masks_derived(tmp_path, cli, suffix):
    for seed in range(8):
        put(tmp_path / "pool" / f"{7 - seed}.png", picture(seed, SHAPE))
    for seed in range(4):
        put(tmp_path / "set" / "forged" / f"edit{seed}.{suffix}", edited(seed), quality=95)
    cli("split", tmp_path / "set", "--pool", tmp_path / "pool", "--masks-from-pairs", "--out", tmp_path / "s.jsonl")
    samples = {sample.id: sample for sample in open_data(tmp_path / "s.jsonl").samples}
    assert len(samples) == 8
    for seed in range(4):
        forgery = samples[f"forged/edit{seed}.{suffix}"]
        assert forgery.group == samples[f"pool/{7 - seed}.png"].group
        mask = load_example(forgery).mask
        assert (mask & MASK).sum() / (mask | MASK).sum() > (0.999 if suffix == "png" else 0.85)


def test_a_splice_lies_in_the_split_of_its_donor(tmp_path):
    for seed in range(9):
        put(tmp_path / "photos" / f"{seed}.png", picture(seed, (96, 128)))
    forge_data(tmp_path / "photos", "photos", tmp_path / "forged", edits=["splice"], variants=1)
    for seed in range(4):
        samples = split_data(tmp_path / "forged", seed=seed).samples
        place = {sample.origin: sample.split for sample in samples}
        assert len({*place.values()}) == 3
        assert [place[s.donor] == s.split and s.donor != s.origin for s in samples if s.forged] == [True] * 9


@pytest.mark.parametrize("name", ["{:03d}_0{}.png", "person {}/{}{{0}}.png", "subject-{}-view-{}.png"])
def test_the_files_of_one_person_stay_together(tmp_path, cli, name):
    people = {name.format(n // 2, n % 2).format(n): n // 2 for n in range(40)}
    for number, file in enumerate(people):
        put(tmp_path / "real" / file, picture(number))
    assert "one of 20 names" in cli("split", tmp_path, "--out", tmp_path / "s.jsonl").err
    assert len({(people[s.id.removeprefix("real/")], s.split) for s in open_data(tmp_path / "s.jsonl").samples}) == 20


def test_a_few_large_identities_are_warned_of(tmp_path, cli):
    for number in range(24):
        put(tmp_path / "real" / f"{'abcd'[number % 4]}_{number}.png", picture(number))
    assert "give --group-by" in cli("split", tmp_path, "--out", tmp_path / "s.jsonl").err


def test_names_that_are_all_different_are_not_warned_of(tmp_path, cli):
    assert cli("split", plain_set(tmp_path, 2, 1), "--out", tmp_path / "s.jsonl").err == ""


def test_a_test_set_is_not_split_unasked(tmp_path):
    plain_set(tmp_path / "test")
    with pytest.raises(UserError, match="--resplit"):
        split_data(tmp_path)
    assert len(split_data(tmp_path, resplit=True).splits) == 3


def test_audit_finds_each_kind_of_fault(tmp_path, cli):
    rows = {
        "good": (edited(0), MASK, 1, "train"),
        "source": (picture(0, SHAPE), None, 0, "test"),
        "copy": (picture(0, SHAPE), None, 0, "test"),
        "broken": (b"", None, 0, "train"),
        "unmasked": (edited(1), None, 1, "train"),
        "blank": (edited(2), MASK & False, 1, "train"),
        "turned": (edited(3), MASK.T, 1, "train"),
        "marked": (edited(4), MASK, 0, "train"),
        "inverted": (edited(5), ~box_mask(SHAPE), 1, "train"),
    }
    lines = ["id,image,mask,label,split"]
    for name, (image, mask, label, split) in rows.items():
        put(tmp_path / f"{name}.png", image)
        mask = "" if mask is None else put(tmp_path / f"{name}_m.png", mask).name
        lines.append(f"{name},{name}.png,{mask},{label},{split}")
    manifest = put(tmp_path / "a.csv", "\n".join(lines))
    trained_on = {"model": content_hashes([str(tmp_path / "source.png")]).values()}
    found = {check: " ".join(names) for check, names in audit_data(manifest, trained_on=trained_on).findings.items()}
    assert {
        check: [name for name in rows if name in text.replace("unmasked", "U") or text == name]
        for check, text in found.items()
    } == {
        "unreadable files": ["broken"],
        "left out by the layout": [],
        "missing masks": ["unmasked"],
        "empty masks": ["blank"],
        "wrong-size masks": ["turned"],
        "masks against the label": ["marked"],
        "masks that look inverted": ["inverted"],
        "exact duplicates": ["source", "copy"],
        "near duplicates": ["good", "source", "copy"],
        "sources shared between splits": ["good", "copy"],
        "sources in a model's training data": ["source", "copy"],
    }
    assert "wrong-size masks" in cli("audit", manifest, "--out", tmp_path / "audit.json").out


def test_audit_finds_another_scan_of_a_photograph_in_another_set(tmp_path):
    for seed in range(30):
        put(tmp_path / "one" / "authentic" / f"{seed}.png", picture(seed, SHAPE))
    darker = (255 * (picture(7, SHAPE)[3:-2, 4:-1] / 255) ** 1.8).astype(np.uint8)
    put(tmp_path / "other" / "authentic" / "scan.jpg", cv2.resize(darker, (384, 256)))
    (found,) = audit_data(tmp_path / "one", tmp_path / "other").findings["near duplicates"]
    assert found == "one/authentic/7.png, other/authentic/scan.jpg"


def test_audit_finds_a_quality_shortcut_and_none_in_forged_twins(tmp_path, receipts):
    for seed in range(20):
        put(tmp_path / ("fake" if seed % 2 else "real") / f"{seed}.jpg", picture(seed), quality=75 + 15 * (seed % 2))
    leaky, twins = audit_data(tmp_path, receipts).shortcuts.values()
    assert (leaky.auc, twins.auc) == (1, pytest.approx(0.5))


@needs_shared
def test_audit_of_real_casia1():
    audit = audit_data(SHARED / "casia1")
    assert audit.shortcuts["casia1"].auc > 0.99
    assert [len(audit.findings[check]) for check in ("missing masks", "wrong-size masks")] == [1, 1]
