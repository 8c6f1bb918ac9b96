import csv
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from mmdet.registry import TRANSFORMS

from mmdet_nan.cli import main
from mmdet_nan.datasets.records import Box, Record
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.sizing import input_scale
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.report.results import ModelResult, Results, Score
from mmdet_nan.study.definition import Study
from mmdet_nan.study.jobs import plan_jobs
from mmdet_nan.study.running import run_study
from mmdet_nan.study.summary import write_summary

SMALL = ["--pretrained", "none", "--iters", "4", "--cfg-options", "train_cfg.plain_share=0.5"]
SMALL += ["train_dataloader.batch_size=1", "model.test_cfg.rpn.max_per_img=5"]


def _table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def _weights(folder):
    return torch.load(Run(folder).checkpoint, weights_only=True)["state_dict"]


@pytest.fixture(scope="module")
def finished(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "own.py").write_text("_base_ = __import__('mmdet_nan').config_path('row_nan_nb')")
    (folder / "study.py").write_text(
        "rows = {'plain': 'row_plain', '=a/b': 'own.py'}\nlevels = [1]"
    )
    out = folder / "out"
    command = ["study", str(folder / "study.py"), "--data", str(simulated), "--out", str(out)]
    command += ["--folds", "2", "--no-scene-search", *SMALL]
    assert main(command) == 0
    return command, out


def test_folds_are_pooled_into_one_report(finished):
    _, out = finished
    rows = [(row["model"], float(row["level"])) for row in _table(out / "results.csv")]
    assert rows == [("plain", 0), ("plain", 1), ("'=a/b", 0), ("'=a/b", 1)]
    assert "15 images" in (out / "report.html").read_text(encoding="utf-8")
    assert [row["model"] for row in _table(out / "seeds.csv")] == ["plain", "'=a/b"]


def test_a_shared_first_stage_changes_nothing(finished, simulated, tmp_path):
    _, out = finished
    home = out / "runs" / "fold1-seed0"
    assert Run(next(home.glob("first-stage-*"))).iterations == 2
    where = [
        "--data",
        str(simulated),
        "--work-dir",
        str(tmp_path),
        "--splits",
        f"{out}/folds/fold1",
    ]
    options = [*SMALL[:2], *SMALL[4:], "train_cfg.max_iters=4"]
    assert main(["train", "row_plain", *where, *options]) == 0
    shared = _weights(next(home.glob("plain-*")))
    torch.testing.assert_close(shared, _weights(tmp_path), rtol=0, atol=0)


def test_the_optimiser_goes_on_from_the_shared_stage(finished):
    _, out = finished
    checkpoint = Run(next(out.glob("runs/fold1-seed0/-a-b-*"))).checkpoint
    states = torch.load(checkpoint, weights_only=True)["optimizer"]["state"].values()
    steps = {tuple(state["exp_avg"].shape): int(state["step"]) for state in states}
    fusion, last_layer = (64, 128, 1, 1), (512, 512, 3, 3)
    assert (steps[fusion], steps[last_layer]) == (2, 4)


def test_a_repeated_study_trains_nothing(finished, capsys):
    command, out = finished
    stamps = {path: path.stat().st_mtime_ns for path in out.rglob("*.pth")}
    table = _table(out / "results.csv")
    assert main(command) == 0
    assert "Estimated time left: 0:00:00" in capsys.readouterr().out
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*.pth")} == stamps
    assert _table(out / "results.csv") == table
    assert main([*command, "--folds", "3"]) == 1
    assert not (out / "folds" / "fold3").exists()


def test_trainings_side_by_side_give_the_same_study(finished, tmp_path):
    command, out = finished
    side_by_side = [sys.executable, "-m", "mmdet_nan", *command, "--out", tmp_path, "--jobs", "2"]
    subprocess.run(side_by_side, check=True)
    runs = [run.relative_to(out) for run in out.glob("runs/*/*")]
    assert len(runs) == 6
    for run in runs:
        torch.testing.assert_close(_weights(tmp_path / run), _weights(out / run), rtol=0, atol=0)
    assert _table(tmp_path / "results.csv") == _table(out / "results.csv")


def test_only_a_row_that_has_not_begun_needs_the_shared_stage(finished, tmp_path):
    _, out = finished
    configs = Study({"plain": "row_plain", "=a/b": "row_nan_nb"}).configs()
    fold, home = out / "folds" / "fold1", tmp_path / "runs" / "fold1-seed0"
    home.mkdir(parents=True)
    plans = []
    for pattern in ("plain-*", "-a-b-*"):
        [run] = out.glob(f"runs/fold1-seed0/{pattern}")
        (home / run.name).symlink_to(run)
        plans.append([job.row for job in plan_jobs(configs, fold, 0, tmp_path)])
    assert plans == [["plain", None, "=a/b"], ["plain", "=a/b"]]


@pytest.mark.parametrize("name", ["ablation", "methods", "cross-noise", "voc"])
@pytest.mark.parametrize(("backbone", "kind"), [("r18", "ResNet"), ("vgg16", "VGG16")])
def test_shipped_rows_differ_and_follow_backbone_and_length(name, backbone, kind):
    configs = Study.read(name, backbone=backbone, iters=90).configs().values()
    assert {cfg.model.backbone.type for cfg in configs} == {kind}
    assert max(cfg.train_cfg.max_iters for cfg in configs) == 90
    settings = {repr((cfg.model, cfg.train_cfg, cfg.train_dataloader)) for cfg in configs}
    assert len(settings) == len(configs)


def test_a_misspelt_setting_is_refused(tmp_path):
    (tmp_path / "study.py").write_text("rows = {'plain': 'row_plain'}\nseed = 3")
    with pytest.raises(InputError, match="may have"):
        Study.read(tmp_path / "study.py")


def test_the_demo_ends_in_a_report_and_says_it_is_simulated(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--images", "10", "--iters", "2", "--pretrained", "none"]) == 0
    assert "simulated" in capsys.readouterr().out.splitlines()[-1]
    models = {row["model"] for row in _table(tmp_path / "work_dirs/demo-1/report/results.csv")}
    assert models == {"plain", "noise-trained"}


@pytest.mark.parametrize(
    "setting", ["means = {'mine': 'jitter'}", "levels = {'jitter': [1]}", "noise = 'jiter'"]
)
def test_a_noise_that_does_not_run_is_refused_before_training(tmp_path, setting):
    (tmp_path / "study.py").write_text(f"rows = {{'plain': 'row_plain'}}\n{setting}")
    with pytest.raises(InputError, match=r"jit+er"):
        Study.read(tmp_path / "study.py")


def test_a_level_that_does_not_exist_is_refused_before_training(simulated, tmp_path):
    study = Study({"plain": "row_plain"}, noise="sonar", levels={"sonar": [9]})
    with pytest.raises(InputError, match="between 0 and 5"):
        run_study(study, simulated, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_levels_of_a_kind_go_before_those_of_its_group():
    study = Study({"a": ""}, noise=["rayleigh", "jitter"], levels={"sonar": 3, "jitter": 5})
    assert [*map(str, study.protocol.conditions)] == ["clean", "rayleigh 3", "jitter 5"]


def test_the_robust_study_compares_at_one_backbone_and_size():
    tiny = [Record("", Path(), 1000, 1000, (Box("a", 0, 0, 9, 9),))]
    *configs, _ = Study.read("robust").configs(training=tiny).values()
    assert {(cfg.model.backbone.depth, input_scale(cfg)) for cfg in configs} == {(18, (256, 256))}
    with pytest.raises(InputError, match="r18 only"):
        Study.read("robust", backbone="r50").configs()


def test_the_summary_has_means_losses_and_paired_differences(tmp_path):
    study = Study(
        {"a": "", "b": ""},
        noise=["speckle", "jitter"],
        levels={"speckle": 1, "jitter": [1, 2]},
        means={"moved": "jitter", "both": ["speckle", "jitter"]},
    )

    def model(name, *maps):
        """The resamples lie 10 points to either side, alike for both models."""
        scores = [Score(value + np.array([0, -10, -10, 10, 10]), {}, 0, {}) for value in maps]
        by_condition = dict(zip(study.protocol.conditions, scores, strict=True))
        return ModelResult(name, [Mock(size="8x8", images=[])], {}, {}, by_condition, {}, [])

    models = [model("a", 60, 30, 50, 40), model("b", 70, 61, 60, 56)]
    write_summary(Results(study.protocol, models), study, tmp_path)
    lines = [tuple(row.values()) for row in _table(tmp_path / "summary.csv")]
    figures = {line[:3]: [*map(float, line[3:])] for line in lines}
    assert figures["a", "", "moved"] == [45, 35, 55, 15, 15, 15]
    assert figures["b", "", "both"] == [59, 49, 69, 11, 11, 11]
    assert figures["b", "a", "clean"] == [10, 10, 10, 0, 0, 0]
    assert figures["b", "a", "both"] == [19, 19, 19, -9, -9, -9]


def test_cross_noise_is_tested_at_the_variances_it_trains_on():
    study = Study.read("cross-noise")
    configs = study.configs()
    for condition in study.protocol.conditions[1:]:
        row = configs[f"plain: {condition.noise.removeprefix('mixed-')}"]
        steps = row.train_dataloader.dataset.pipeline[-2], study.protocol.transform(condition)
        trained, tested = (TRANSFORMS.build(step) for step in steps)
        assert type(trained) is type(tested)
        assert (trained.low, trained.high) == (tested.low, tested.high)
