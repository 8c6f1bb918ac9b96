import json
import shutil
import subprocess
import sys
from argparse import ArgumentParser

import numpy as np
import pytest

from mmdet_nan.cli import data_options, main
from mmdet_nan.datasets.crops import crops_of
from mmdet_nan.datasets.folder import read_folder
from mmdet_nan.datasets.images import read_image
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import plan_data
from mmdet_nan.errors import InputError

IDS = "abcdefghij"


@pytest.fixture
def cli(capsys):
    def run(*words):
        status = main([str(word) for word in words])
        return status, "".join(capsys.readouterr())

    return run


def test_check_counts_each_image_once_and_a_leak_does_not_fail_it(make, cli):
    make.ships("abc")
    make.example("d", ("Rock", 0, 0, 4, 9))
    make.image("unlabelled.png")
    shutil.copy(make.root / "JPEGImages/a.png", make.root / "JPEGImages/c.png")
    make.lists(train="ab", val="cd", trainval="abcd")
    before = sorted(make.root.rglob("*"))
    status, printed = cli("check", make.root, "--json")
    found = json.loads(printed)
    assert (status, found["images"], found["boxes"]) == (0, 4, {"Rock": 1, "ship": 3})
    assert found["splits"]["val"] == {"images": 2, "scenes": 2, "boxes": {"Rock": 1, "ship": 1}}
    assert found["box_sizes"]["Rock"]["median"] == 6
    assert found["leaks"] == [{"split": "val", "image": "c", "train_image": "a"}]
    assert [(p["file"], p["fatal"]) for p in found["problems"]] == [("unlabelled.png", False)]
    assert "1 of 2 val images share a scene" in cli("check", make.root)[1]
    assert sorted(make.root.rglob("*")) == before


def test_check_fails_where_training_would(make, cli):
    make.ships("abc")
    make.text("Annotations/c.xml", "<")
    status, printed = cli("check", make.root)
    assert status == 1
    assert "error: Annotations/c.xml: is not valid XML" in printed
    assert cli("check", make.root, "--skip-bad")[0] == 0
    status, printed = cli("check", make.root / "absent", "--json")
    assert (status, json.loads(printed)["images"]) == (1, 0)


def test_the_contact_sheet_shows_boxes_and_overwrites_nothing(make, cli, tmp_path):
    make.example("a", ("ship", 10, 5, 30, 15), pixels=np.zeros((20, 40), np.uint8))
    sheet = tmp_path / "sheet.png"
    assert cli("check", make.root, "--sheet", sheet)[0] == 0
    assert np.ptp(read_image(sheet), axis=2).any()
    assert cli("check", make.root, "--sheet", sheet)[0] == 1


def test_check_starts_without_torch(make):
    make.ships("ab")
    code = (
        "import sys, mmdet_nan.cli as c; sys.exit(c.main(sys.argv[1:]) or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, "check", make.root], check=True)


def test_only_typed_options_are_given():
    data_options.add_arguments(parser := ArgumentParser())
    assert data_options.given(parser.parse_args([])) == {}
    typed = parser.parse_args(["--rename", "a=b", "--rename", "c d=b", "--no-scene-search"])
    assert data_options.given(typed) == {"rename": {"a": "b", "c d": "b"}, "scene_search": False}


def test_folds_validate_every_image_once_and_keep_groups(make, other, cli, tmp_path):
    make.ships(IDS)
    groups = other.text("lines.csv", "a,1\nb,1\nc,1")
    out = tmp_path / "out"
    assert (
        cli("split", make.root, "--out", out, "--folds", 3, "--test", 0.2, "--groups", groups)[0]
        == 0
    )
    plans = [plan_data(make.root, DataOptions(), split_from=out / f"fold{n}") for n in (1, 2, 3)]
    test = plans[0].splits["test"]
    assert sorted(test + [id_ for plan in plans for id_ in plan.splits["val"]]) == list(IDS)
    for plan in plans:
        assert plan.scenes["c"] == "a"
        assert (plan.leaks("val"), plan.leaks("test"), plan.splits["test"]) == (0, 0, test)
    with pytest.raises(InputError, match="fold1"):
        plan_data(make.root, DataOptions(), split_from=out)


def test_written_crops_are_those_served_on_the_fly(make, cli, tmp_path):
    make.ships("abc")
    make.lists(train="ab", val="c")
    out = tmp_path / "out"
    assert cli("split", make.root, "--out", out, "--crops", 2, "--keep-split")[0] == 0
    plan, written = plan_data(out, DataOptions()), read_folder(out, DataOptions()).records
    assert plan.splits["val"] == ["c_crop00", "c_crop01"]
    assert len(set(plan.scenes.values())) == 3
    for crop in crops_of(read_folder(make.root, DataOptions()).records["a"], 2):
        assert (written[crop.id].width, written[crop.id].height) == (600, 600)
        assert written[crop.id].boxes[0].corners == pytest.approx(crop.boxes[0].corners, abs=0.01)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--val", "20"], "fractions"),
        (["--folds", "1"], "2 folds or more"),
        (["--folds", "4"], "3 scene"),
        (["--crops", "0"], "1 or more"),
        (["--out", "{data}"], "not an empty folder"),
        (["--out", "{data}/crops", "--crops"], "inside the data folder"),
    ],
)
def test_split_refusals(make, cli, tmp_path, words, cause):
    make.ships("abc")
    words = [word.format(data=make.root) for word in words]
    status, printed = cli("split", make.root, "--out", tmp_path / "out", *words)
    assert status == 1
    assert cause in printed
