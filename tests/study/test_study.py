import csv

import pytest
import torch

from mmdet_nan.cli import main
from mmdet_nan.engine.run import Run
from mmdet_nan.errors import InputError
from mmdet_nan.study.definition import Study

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
