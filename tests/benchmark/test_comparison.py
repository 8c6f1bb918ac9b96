import json
import sys
from pathlib import Path

import pytest

from mmdet_nan.benchmark import comparison, sweeping
from mmdet_nan.benchmark.sweeping import compare_sweeps
from mmdet_nan.cli import main
from mmdet_nan.engine.config import load_config
from mmdet_nan.errors import InputError


def test_the_benchmark_reports_ratios_of_its_own_timings(capsys):
    name = "faster_rcnn_sonar_robust"  # Its backbone is ours, also on the stock side.
    noise = ["--cfg-options", "model.roi_head.type=NANRoIHead"]
    assert main(["benchmark", name, "--size=64", "--repeats=1", "--json", *noise]) == 0
    result = json.loads(capsys.readouterr().out)
    model = result["models"][name]
    seconds = model["seconds"]
    assert result["speedup"] == {
        "noise_step": seconds["stock_step"] / seconds["noise_step"],
        "plain_step": seconds["stock_step"] / seconds["plain_step"],
        "predict": seconds["stock_predict"] / seconds["predict"],
    }
    assert (model["settings"]["size"], model["settings"]["train_rois"]) == (64, 32)


def test_the_sweep_is_held_against_one_stock_test_for_each_level():
    cfg = load_config("faster_rcnn_r18_nan_sonar", {"model.test_cfg.rpn.max_per_img": 4})
    result = compare_sweeps(cfg, sys.executable, images=5, levels=[1])
    assert (result["images"], result["levels"]) == (5, 2)
    low, high = result["speedup_range"]
    assert 0 < low <= result["stock_seconds"] / result["seconds"] <= high


def test_a_machine_that_slows_down_does_not_change_the_sweeps_ratio(monkeypatch):
    folders = []

    def seconds(command, _):
        slowness = 1 + len(folders)
        if "sweep" not in command:
            return slowness * 10
        folders.append(command[-1])
        return slowness * 22

    monkeypatch.setattr(sweeping, "_prepare", lambda *_: None)
    monkeypatch.setattr(sweeping, "_seconds", seconds)
    result = compare_sweeps(None, "python", images=5)
    assert (result["speedup"], result["speedup_range"]) == (5, [5, 5])
    assert (result["seconds"], result["stock_seconds"]) == (44, 4 * 10 + 4 * 20 + 3 * 30)
    assert len(set(folders)) == 3  # A folder that is used again holds every prediction.


def test_the_stock_interpreter_is_found_from_any_folder(monkeypatch):
    seen = []
    monkeypatch.setattr(comparison, "compare_sweeps", lambda _, python, __: seen.append(python))
    monkeypatch.setattr(comparison, "_compare", lambda *_: {"speedup": {}})
    monkeypatch.chdir((own := Path(sys.executable)).parents[1])
    name = "faster_rcnn_r18_sonar"
    comparison.benchmark([name], str(Path(*own.parts[-2:])), sweep_images={name: 5})
    assert [Path(python).is_absolute() and own.samefile(python) for python in seen] == [True]


def test_a_stock_side_that_fails_is_no_timing():
    with pytest.raises(InputError, match="could not run"):
        compare_sweeps(load_config("faster_rcnn_r18_sonar"), "false", images=5)
