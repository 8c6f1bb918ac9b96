import shutil
from pathlib import Path

import pytest
from mmengine.config import Config

from mmdet_nan.cli import main
from mmdet_nan.datasets.records import Box, Record
from mmdet_nan.engine.config import load_config
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.runner import SonarRunner
from mmdet_nan.engine.sizing import follow_data, input_scale, input_side, training_side
from mmdet_nan.engine.trained import Trained
from mmdet_nan.errors import InputError

ROBUST = "faster_rcnn_r18_sonar_robust"


def _followed(*sides, images=100, **options):
    cfg = load_config(ROBUST, {"follow_data.iters": 100} | options)
    boxes = tuple(Box("a", 0, 0, side, side) for side in sides)
    follow_data(cfg, [Record("", Path(), 1000, 1000, boxes)] * images)
    return cfg


@pytest.mark.parametrize(
    ("boxes", "side", "window"),
    [
        ((400,), 256, None),
        ((50,), 480, 256),
        ((5,), 640, 256),
        ((50, 500), 480, 384),
        ((), 256, None),
    ],
)
def test_the_input_grows_for_small_boxes_and_the_window_for_large_ones(boxes, side, window):
    cfg = _followed(*boxes)
    [view] = [step for step in cfg.train_dataloader.dataset.pipeline if step.type == "RandomView"]
    assert view.scale == input_scale(cfg) == (side, side)
    assert view.get("window") == window


def test_a_rare_class_of_large_objects_stays_within_reach_of_the_anchors():
    small, large = (
        Record("", Path(), 1000, 1000, (Box(name, 0, 0, side, side),))
        for name, side in (("mine", 10), ("wreck", 900))
    )
    cfg = load_config(ROBUST)
    notes = follow_data(cfg, [small] * 99 + [large])
    assert input_scale(cfg) == (384, 384)  # 346 pixels for the wreck; at 416 it would have 374
    assert "1200 iterations at 384 pixels" in notes[0]
    assert "under 4 pixels" in notes[1]


def test_training_is_timed_at_its_window():
    assert [(training_side(c), input_side(c)) for c in (_followed(50), _followed(400))] == [
        (256, 480),
        (256, 256),
    ]


@pytest.mark.parametrize("value", [0, -1, "many", None])
def test_a_setting_that_is_no_size_is_named(value):
    with pytest.raises(InputError, match=r"follow_data\.box_side"):
        _followed(50, **{"follow_data.box_side": value})


def test_the_schedule_follows_the_root_of_the_number_of_images_unless_it_is_set():
    assert [_followed(images=n).train_cfg.max_iters for n in (100, 400)] == [1000, 2000]
    assert _followed(**{"train_cfg.max_iters": 7}).train_cfg.max_iters == 7


def test_the_default_recipe_keeps_its_size_with_the_checkpoint(simulated, tmp_path, capsys):
    run = Run(tmp_path / "run")
    options = ["follow_data.box_side=200", "follow_data.max_side=288", "train_cfg.max_iters=1"]
    command = ["train", "--data", str(simulated), "--work-dir", str(run.folder)]
    command += ["--pretrained", "none", "--cfg-options", "train_dataloader.batch_size=1", *options]
    assert main(command) == 0
    assert "at 288 pixels" in capsys.readouterr().out
    assert main([*command, "--resume"]) == 0
    assert input_scale(stored := Config.fromfile(run.config)) == (288, 288)
    assert "lr_mult" not in str(stored.optim_wrapper)  # Random layers learn at the full rate.
    alone = shutil.copy(run.checkpoint, tmp_path)
    assert input_scale(Trained.open("faster_rcnn_sonar_robust", alone).cfg) == (288, 288)


def test_mmdets_own_script_sizes_the_recipe_too(simulated, tmp_path):
    options = {"train_dataloader.dataset.data_root": str(simulated), "work_dir": str(tmp_path)}
    runner = SonarRunner.from_cfg(load_config(ROBUST, options | {"follow_data.iters": 100}))
    assert runner.max_iters == 350  # 100 times the root of 12 images, rounded up to fifties
