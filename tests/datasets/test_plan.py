import shutil
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import DataPlan, plan_data, plan_test
from mmdet_nan.datasets.records import Box, Record
from mmdet_nan.datasets.splitting import split_scenes
from mmdet_nan.errors import InputError

PLAIN = DataOptions()
IDS = "abcdefghij"


def scene_records(scenes):
    """Return records and their scenes for a list of (class, number of images)."""
    records = [
        Record(f"{scene}-{n}", Path(), 9, 9, (Box(name, 0, 0, 5, 5),))
        for scene, (name, size) in enumerate(scenes)
        for n in range(size)
    ]
    return records, {record.id: record.id.split("-")[0] for record in records}


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    scenes=st.lists(st.tuples(st.sampled_from("xyz"), st.integers(1, 9)), min_size=3, max_size=20),
    seed=st.integers(0, 99),
)
def test_every_scene_lands_whole_in_one_part_and_every_class_trains(scenes, seed):
    records, scene_of = scene_records(scenes)
    parts = split_scenes(records, scene_of, {"train": 0.7, "val": 0.2, "test": 0.1}, seed)
    assert all(parts.values())
    assert sorted(id_ for ids in parts.values() for id_ in ids) == sorted(scene_of)
    assert sum(len({scene_of[id_] for id_ in ids}) for ids in parts.values()) == len(scenes)
    if len(scenes) > 5:
        trained = {record.boxes[0].name for record in records if record.id in parts["train"]}
        assert trained == {name for name, _ in scenes}


def test_folds_share_a_rare_class_and_follow_the_seed():
    records, scene_of = scene_records([("ship", n % 4 + 1) for n in range(40)] + [("body", 2)] * 5)
    shares = dict.fromkeys("12345", 0.2)
    folds = split_scenes(records, scene_of, shares, seed=0)
    for ids in folds.values():
        counts = Counter(record.boxes[0].name for record in records if record.id in ids)
        assert counts == {"body": 2, "ship": pytest.approx(20, abs=2)}
    assert folds == split_scenes(records[::-1], scene_of, shares, seed=0)
    assert folds != split_scenes(records, scene_of, shares, seed=1)


@pytest.mark.parametrize(
    ("lists", "sizes"),
    [
        ({}, {"train": 8, "val": 2}),
        ({"default": IDS}, {"train": 8, "val": 2}),
        ({"test": IDS}, {"train": 8, "val": 2}),
        ({"val": "abc"}, {"train": 7, "val": 3}),
        ({"train": "abcde", "test": "fghij"}, {"train": 4, "val": 1, "test": 5}),
        ({"trainval": "abcde", "test": "fgh"}, {"train": 4, "val": 1, "test": 3}),
    ],
)
def test_what_a_split_lacks_is_made_without_overlap(make, lists, sizes):
    make.ships(IDS)
    make.lists(**lists)
    splits = plan_data(make.root, PLAIN).splits
    assert {name: len(ids) for name, ids in splits.items()} == sizes
    assert len({id_ for ids in splits.values() for id_ in ids}) == sum(sizes.values())


def test_leaks_are_counted(make):
    make.ships("abcd")
    shutil.copy(make.root / "JPEGImages/a.png", make.root / "JPEGImages/c.png")
    make.lists(train="ab", val="bcd")
    assert plan_data(make.root, PLAIN).leaked("val") == ["b", "c"]


def test_a_lone_scene_trains_and_is_known_to_leak(make):
    make.ships("a")
    plan = plan_data(make.root, PLAIN)
    assert plan.leaks("val") == 1
    assert "only measure memory" in plan.notes[0]


def test_a_folder_of_background_is_refused(make):
    make.example("a")
    with pytest.raises(InputError, match="no usable box"):
        plan_data(make.root, PLAIN)


def test_a_saved_plan_reads_back_and_has_no_path(make, tmp_path):
    make.ships(IDS)
    make.image("unlabelled.png")
    plan = plan_data(make.root, PLAIN)
    plan.save(file := tmp_path / "split.json")
    assert DataPlan.load(file) == plan
    assert str(tmp_path) not in file.read_text()


def test_version_1_stays_readable_and_a_later_one_is_refused(make):
    make.text("a.png", "pixels")
    content = """{"version": 1, "classes": ["ship"], "splits": {"train": ["a"], "val": ["b"]},
        "scenes": {"a": "a", "b": "a"}, "notes": [], "digests": {}, "seen_scenes": null}"""
    assert DataPlan.load(make.text("split.json", content)).leaks("val") == 1
    with pytest.raises(InputError, match="upgrade"):
        DataPlan.load(make.text("split.json", content.replace("1", "2")))


def test_moved_training_data_keep_the_recorded_split(make, other):
    make.ships(IDS)
    trained = plan_data(make.root, PLAIN, seed=3)
    make.root.rename(other.root)
    other.lists(train=IDS[1:], val="a")
    plan, split = plan_test(other.root, PLAIN, trained)
    assert plan.splits[split] == trained.splits["val"]
    assert plan_test(other.root, PLAIN, trained, "all")[0].leaks("all") == 8
    for file in other.root.rglob(f"{trained.splits['val'][0]}.*"):
        file.unlink()
    shutil.rmtree(other.root / "ImageSets")
    with pytest.raises(InputError, match="have gone"):
        plan_test(other.root, PLAIN, trained)


@pytest.mark.parametrize(
    ("lists", "split", "ids"),
    [({}, "all", IDS), ({"test": "ab"}, "test", "ab"), ({"test": "ab", "val": "c"}, "val", "c")],
)
def test_another_folder_with_the_same_ids_has_its_own_split(make, other, lists, split, ids):
    make.ships(IDS)
    other.ships(IDS)
    other.lists(**lists)
    plan, chosen = plan_test(other.root, PLAIN, plan_data(make.root, PLAIN))
    assert (chosen, plan.splits[chosen], plan.leaks(chosen)) == (split, list(ids), 0)


def test_training_scenes_in_another_folder_are_leaks(make, other):
    beds = [make.seabed() for _ in range(3)]
    for id_, bed in zip("abc", beds, strict=True):
        make.example(id_, ("ship", 2, 3, 30, 15), pixels=bed)
    make.lists(train="ab", val="c")
    for id_, bed in {"copy": beds[0], "crop": beds[1][30:, 30:], "val": beds[2]}.items():
        other.example(id_, pixels=bed)
    trained = plan_data(make.root, PLAIN)
    assert plan_test(other.root, PLAIN, trained)[0].leaked("all") == ["copy"]
    assert plan_test(other.root, PLAIN, trained, None, make.root)[0].leaked("all") == [
        "copy",
        "crop",
    ]


def test_a_class_that_the_model_never_saw_is_refused_until_settled(make, other):
    make.ships("ab")
    other.example("a", ("Wreck", 2, 3, 9, 9), ("SHIP", 2, 3, 9, 9))
    trained = plan_data(make.root, PLAIN)
    with pytest.raises(InputError, match=r"a\.png: has the class 'Wreck'.*--rename"):
        plan_test(other.root, PLAIN, trained)
    plan, _ = plan_test(other.root, DataOptions(leave_out=["wreck"]), trained)
    assert plan.classes == ("ship",)
