import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmengine.config import Config

import mmdet_nan
from mmdet_nan.cli import main
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.runner import SonarRunner
from mmdet_nan.engine.schedule import PiecewiseLR, StagedTrainLoop

EVERY_STEP = ["default_hooks.logger.interval=1", "log_processor.window_size=1"]


def _weights(folder):
    return torch.load(Run(folder).checkpoint, weights_only=True)["state_dict"]


def _log(folder):
    lines = next(folder.glob("*/*.log")).read_text(encoding="utf-8").splitlines()
    return [dict(re.findall(r"(\w+): ([\d.e-]+)", line)) for line in lines if "Iter(train)" in line]


def test_the_papers_schedule_shrinks_with_max_iters(train, tmp_path):
    config = tmp_path / "mine.py"
    paper = Config.fromfile(mmdet_nan.config_path("faster_rcnn_r101_nan_sonar"))
    config.write_text(
        "_base_ = __import__('mmdet_nan').config_path('faster_rcnn_r18_nan_paper')\n"
        f"param_scheduler = {dict(paper.param_scheduler, _delete_=True)}\n"
        f"optim_wrapper = {dict(paper.optim_wrapper, _delete_=True)}\n"
    )
    options = ["train_cfg.max_iters=9", f"train_cfg.plain_share={paper.train_cfg.plain_share}"]
    assert train(tmp_path / "run", config=config, options=[*options, *EVERY_STEP]) == 0
    steps = _log(tmp_path / "run")
    assert ["loss_adv" in step for step in steps] == [False] + 8 * [True]
    assert {"loss_cls", "loss_noised_cls", "nan_variance_std", "nb_variance_std"} <= steps[
        -1
    ].keys()
    rates = [float(step["lr"]) for step in steps]
    assert rates[-1] == pytest.approx(rates[1] / 10)


def test_the_papers_rates():
    paper = Config.fromfile(mmdet_nan.config_path("faster_rcnn_r101_nan_sonar"))
    optimizer = torch.optim.SGD([torch.zeros(1)], paper.optim_wrapper.optimizer.lr)
    scheduler = PiecewiseLR(optimizer, paper.param_scheduler.steps, paper.train_cfg.max_iters)
    rates = {}
    for iteration in (0, 7999, 8000, 9999, 10_000, 69_999, 70_000, 89_999):
        scheduler.last_step = iteration
        rates[iteration] = scheduler._get_value()[0]
    assert list(rates.values()) == pytest.approx([1e-3, 1e-3, 1e-4, 1e-4] * 2)


@pytest.mark.parametrize("stop", [1, 2])
def test_a_resumed_run_ends_with_the_same_weights(train, trained_run, tmp_path, monkeypatch, stop):
    folder, save = tmp_path / "run", SonarRunner.save_checkpoint

    def save_until_full(runner, *args, **kwargs):
        if runner.iter >= stop:
            raise OSError("No space left on device")
        save(runner, *args, **kwargs)

    options = ["default_hooks.checkpoint.interval=1"]
    with monkeypatch.context() as patch:
        patch.setattr(SonarRunner, "save_checkpoint", save_until_full)
        assert train(folder, options=options) == 1
    assert Run(folder).checkpoint.name == f"iter_{stop}.pth"
    moved = folder.rename(tmp_path / "moved")
    assert train(moved, "--resume", options=options) == 0
    torch.testing.assert_close(_weights(moved), _weights(trained_run), rtol=0, atol=0)


def test_a_used_folder_is_never_overwritten(train, trained_run, tmp_path, capsys):
    assert train(trained_run) == 1
    assert "--resume" in capsys.readouterr().err
    assert train(trained_run, "--resume", options=["model.roi_head.noise.gamma=0"]) == 1
    assert "model.roi_head.noise" in capsys.readouterr().err
    (tmp_path / "config.py").write_text("mine")
    assert train(tmp_path) == 1
    assert (tmp_path / "config.py").read_text() == "mine"


def test_a_non_finite_loss_names_the_images_and_saves_nothing(train, tmp_path, capsys):
    assert train(tmp_path, options=["model.rpn_head.loss_bbox.loss_weight=1e999"]) == 1
    assert re.search(r"not finite at iteration 1, on .*sim_\d+", capsys.readouterr().err)
    assert not Run(tmp_path).checkpoints


@pytest.fixture
def renamed(simulated, tmp_path):
    """The simulated data with two classes of other names."""
    folder = Path(shutil.copytree(simulated, tmp_path / "other"))
    for path in folder.glob("Annotations/*.xml"):
        text = path.read_text().replace(">ship<", ">Wrack {{ ü }}<")
        path.write_text(re.sub(">(human|aircraft)<", ">=mine<", text), encoding="utf-8")
    return folder


def test_heads_follow_the_classes_also_from_another_models_weights(
    train, trained_run, renamed, tmp_path
):
    start = [f"load_from={Run(trained_run).checkpoint}"]
    assert train(tmp_path / "run", data=renamed, options=start) == 0
    assert len(_weights(tmp_path / "run")["roi_head.bbox_head.fc_cls.bias"]) == 3
    assert sorted(Run(tmp_path / "run").record.classes) == ["=mine", "Wrack {{ ü }}"]
    assert main(["test", "faster_rcnn_r18_sonar", str(Run(tmp_path / "run").checkpoint)]) == 0


def test_mmdets_own_script_gets_the_classes_too(renamed, tmp_path):
    from mmdet.registry import RUNNERS

    cfg = Config.fromfile(mmdet_nan.config_path("faster_rcnn_r18_sonar"))
    cfg.work_dir, cfg.train_dataloader.dataset.data_root = str(tmp_path / "run"), str(renamed)
    assert RUNNERS.build(cfg).model.roi_head.bbox_head.num_classes == 2


def test_a_stock_fpn_config_trains_with_our_head_and_noise(simulated, tmp_path):
    config = tmp_path / "fpn.py"
    config.write_text(
        """
_base_ = "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"
model = dict(
    backbone=dict(depth=18),
    neck=dict(in_channels=[64, 128, 256, 512]),
    roi_head=dict(type="NANRoIHead"),
    train_cfg=dict(rpn_proposal=dict(max_per_img=8)),
    test_cfg=dict(rpn=dict(max_per_img=8)),
)
steps = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="Resize", scale=(64, 64)),
    dict(type="SpeckleNoise", variance=(0, 1)),
    dict(type="PackDetInputs"),
]
loader = dict(num_workers=0, persistent_workers=False, dataset=dict(pipeline=steps))
train_dataloader = val_dataloader = test_dataloader = loader
train_cfg = dict(max_epochs=1)
"""
    )
    where = ["--data", str(simulated), "--work-dir", str(tmp_path / "run")]
    assert main(["train", str(config), *where, "--pretrained", "none"]) == 0
    weights = _weights(tmp_path / "run")
    assert weights["roi_head.noise_adversaries.0.histogram"].sum() > 0
    assert len(weights["roi_head.bbox_head.fc_cls.bias"]) == 4
    assert main(["test", str(tmp_path / "run")]) == 0
    assert Config.fromfile(Run(tmp_path / "run").config).custom_imports.imports == ["mmdet_nan"]


def test_the_run_records_its_variances(trained_run):
    histograms = json.loads(Run(trained_run).variances_file.read_text())
    # Two noised iterations of two images, each with 16 RoIs and 16 cells.
    assert {name: sum(counts) for name, counts in histograms["counts"].items()} == {
        "NAN": 64,
        "NB": 64,
    }


def test_a_leak_is_counted_beside_the_score(train, simulated, tmp_path):
    data = shutil.copytree(simulated, tmp_path / "data")
    for folder, suffix in (("JPEGImages", "jpg"), ("Annotations", "xml")):
        shutil.copy(data / folder / f"sim_00001.{suffix}", data / folder / f"sim_00005.{suffix}")
    assert train(tmp_path / "run", data=data) == 0
    log = next(tmp_path.glob("run/*/*.log")).read_text(encoding="utf-8")
    assert "1 of the 3 images in val share a scene" in log
    assert re.search(r"sonar/mAP.*leaked_images: 1", log)


def test_a_folder_without_a_split_gets_one_in_the_run(train, simulated, tmp_path):
    data = shutil.copytree(simulated, tmp_path / "data", ignore=shutil.ignore_patterns("ImageSets"))
    before = sorted(data.rglob("*"))
    assert train(tmp_path / "run", data=data) == 0
    splits = Run(tmp_path / "run").plan.splits
    assert splits["val"]
    assert sorted(splits["train"] + splits["val"]) == sorted(p.stem for p in data.glob("JPEG*/*"))
    assert sorted(data.rglob("*")) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first(train, trained_run, tmp_path, monkeypatch, stop):
    run_iter, handler = StagedTrainLoop.run_iter, signal.getsignal(stop)

    def interrupted(loop, data):
        if loop.iter == 2:
            signal.raise_signal(stop)
        run_iter(loop, data)

    with monkeypatch.context() as patch:
        patch.setattr(StagedTrainLoop, "run_iter", interrupted)
        assert train(tmp_path) == 130
    assert Run(tmp_path).checkpoint.name == "iter_3.pth"
    assert signal.getsignal(stop) == handler
    assert train(tmp_path, "--resume") == 0
    torch.testing.assert_close(_weights(tmp_path), _weights(trained_run), rtol=0, atol=0)


def test_the_configs_classes_hold_for_every_phase(train, tmp_path):
    classes = ("ship", "mine", "human", "aircraft")
    option = f"train_dataloader.dataset.metainfo.classes=[{','.join(classes)}]"
    assert train(tmp_path, options=[option]) == 0
    assert Run(tmp_path).plan.classes == tuple(Run(tmp_path).record.classes) == classes
    log = next(tmp_path.glob("*/*.log")).read_text(encoding="utf-8")
    assert tuple(re.findall(r"sonar/AP/(\w+)", log)) == classes


def test_training_on_all_images_counts_as_a_leak(train, tmp_path):
    assert train(tmp_path, options=["train_dataloader.dataset.split=all"]) == 0
    assert Run(tmp_path).plan.leaks("val") == 3


def test_a_renamed_checkpoint_or_a_live_run_keeps_its_folder(train, trained_run, tmp_path, capsys):
    shutil.copy(trained_run / "run.json", tmp_path)
    with Run(tmp_path).in_use():
        assert train(tmp_path) == 1
    assert "Another training" in capsys.readouterr().err
    (tmp_path / "best.pth").touch()
    assert train(tmp_path) == 1
    assert "holds a run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("train_cfg.max_iter=5", "max_iter"),
        ("train_cfg.val_interval=0", "val_interval"),
        ("model.roi_head.noise.gama=1", "gama"),
        ("model.roi_head.type=NanRoIHead", "NanRoIHead"),
        ("train_dataloader.batch_size=0", "batch_size"),
        ("optim_wrapper.optimizer.rate=1", "rate"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(train, tmp_path, capsys, option, cause):
    assert train(tmp_path, options=[option]) == 1
    assert re.fullmatch(f"error: .*{cause}.*", capsys.readouterr().err.splitlines()[-1])


def test_rates_and_frozen_weights_are_listed_in_the_log_alone(train, tmp_path, capsys):
    options = ["optim_wrapper.paramwise_cfg.custom_keys.neck.lr_mult=2", "train_cfg.max_iters=1"]
    options += ["model.backbone.frozen_stages=1", "model.pretrained=None"]

    def frozen(arguments):
        return main([word for word in arguments if word not in ("--pretrained", "none")])

    assert train(tmp_path, config="faster_rcnn_r18_sonar_robust", options=options, main=frozen) == 0
    log, printed = next(tmp_path.glob("*/*.log")).read_text(), capsys.readouterr().out
    for weight in ("backbone.conv1.weight", "neck.fpn_convs.0.conv.weight"):
        assert weight in log
        assert weight not in printed


KILLED_WHILE_WRITING = """
import os, pathlib, signal, sys
from mmengine.fileio import LocalBackend
from mmdet_nan.cli import main

def put(backend, content, path):
    fatal = "iter_3" in str(path)
    pathlib.Path(path).write_bytes(content[: len(content) // 2] if fatal else content)
    if fatal:
        os.kill(os.getpid(), signal.SIGKILL)

LocalBackend.put = put
main(sys.argv[1:])
"""


def test_a_kill_within_a_checkpoint_loses_only_that_one(train, trained_run, tmp_path):
    def killed(arguments):
        return subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, *arguments]).returncode

    options = ["default_hooks.checkpoint.interval=1"]
    assert train(tmp_path, options=options, main=killed) == -signal.SIGKILL
    assert list(tmp_path.glob("iter_3*"))
    assert Run(tmp_path).iterations == 2
    assert train(tmp_path, "--resume") == 0
    torch.testing.assert_close(_weights(tmp_path), _weights(trained_run), rtol=0, atol=0)
    assert not list(tmp_path.glob("*.partial"))


def test_weights_that_a_finite_loss_spoilt_are_not_saved(train, tmp_path, monkeypatch, capsys):
    run_iter = StagedTrainLoop.run_iter

    def with_a_spoilt_gradient(loop, data):
        if loop.iter == 1:
            loop.runner.model.rpn_head.rpn_cls.bias.register_hook(lambda grad: grad * torch.nan)
        run_iter(loop, data)

    monkeypatch.setattr(StagedTrainLoop, "run_iter", with_a_spoilt_gradient)
    assert train(tmp_path, options=["default_hooks.checkpoint.interval=1"]) == 1
    assert "rpn_cls.bias is not finite" in capsys.readouterr().err
    assert Run(tmp_path).iterations == 1
