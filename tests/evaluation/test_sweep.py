import csv
import json
import shutil
from contextlib import closing
from typing import ClassVar

import numpy as np
import pytest
import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.structures import InstanceData

from mmdet_nan import config_path
from mmdet_nan.cli import main
from mmdet_nan.datasets import loading
from mmdet_nan.engine import testing
from mmdet_nan.engine.trained import Trained
from mmdet_nan.evaluation.report import writing
from mmdet_nan.evaluation.sweep.protocol import CLEAN, Condition, Protocol
from mmdet_nan.evaluation.sweep.runs import predict, sweep
from mmdet_nan.evaluation.sweep.store import Key, Store
from mmdet_nan.models.detector import SonarRCNN

SPECKLE = Protocol("speckle", [0.5])


@MODELS.register_module(force=True)
class Shaky(BaseDetector):
    """Reports the true boxes, each moved and scored by the pixels. Any change in them shows."""

    seen: ClassVar[list[int]] = []
    budget = np.inf
    loss = _forward = extract_feat = None

    def __init__(self):
        super().__init__()
        self.shake = torch.nn.Parameter(torch.tensor(0.0))

    def predict(self, inputs, samples):
        if len(Shaky.seen) >= Shaky.budget:
            raise KeyboardInterrupt
        for pixels, sample in zip(inputs, samples, strict=True):
            Shaky.seen.append(int(pixels.sum()))
            chance = torch.Generator().manual_seed(Shaky.seen[-1])
            boxes = torch.tensor([one["bbox"] for one in sample.instances]).reshape(-1, 4)
            sample.pred_instances = InstanceData(
                bboxes=boxes + self.shake * torch.randn(boxes.shape, generator=chance),
                labels=torch.tensor([one["bbox_label"] for one in sample.instances]).long(),
                scores=torch.rand(len(boxes), generator=chance),
            )
        return samples


@pytest.fixture(autouse=True)
def _fresh(monkeypatch):
    monkeypatch.setattr(Shaky, "seen", [])
    monkeypatch.setattr(writing, "charts", lambda _: [])  # They are slow, and tested elsewhere.


@pytest.fixture
def detector(tmp_path, simulated):
    """Write a config and a checkpoint of `Shaky`, which test on all 15 simulated images."""

    def write(name="shaky", shake=5.0, size=64, noise=(), test_cfg=None, **loader):
        steps = [{"type": "LoadImageFromFile"}, {"type": "Resize", "scale": (size, size)}]
        pipeline = [*steps, *noise, {"type": "PackDetInputs"}]
        dataset = {"type": "SonarVOCDataset", "data_root": str(simulated), "test_mode": True}
        sampler = {"type": "DefaultSampler", "shuffle": False}
        config = {
            "default_scope": "mmdet",
            "model": {"type": "Shaky"},
            "visualizer": {"type": "Visualizer", "name": "shaky"},
            "test_dataloader": {"dataset": dataset | {"pipeline": pipeline}, "sampler": sampler}
            | loader,
            "test_evaluator": {"type": "SonarAPMetric"},
            "test_cfg": test_cfg or {"type": "TestLoop"},
        }
        files = tmp_path / f"{name}.py", tmp_path / f"{name}.pth"
        files[0].write_text("\n".join(f"{key} = {value!r}" for key, value in config.items()))
        torch.save({"state_dict": {"shake": torch.tensor(shake)}}, files[1])
        return files

    return write


def figures(source, out, protocol=SPECKLE, **options):
    [model] = sweep([source], out, protocol, **{"split": "all"} | options).models
    return {condition: score.mean.value for condition, score in model.scores.items()}


def plain_test(source):
    return testing.test(Trained.open(*source), split="all")["sonar/mAP"]


@pytest.mark.parametrize("loader", [{}, {"batch_size": 4, "num_workers": 1}])
def test_each_level_equals_a_plain_test(detector, tmp_path, loader):
    noised = detector("noised", noise=[{"type": "SpeckleNoise", "variance": 0.5}], **loader)
    expected = {CLEAN: plain_test(detector()), Condition("speckle", 0.5): plain_test(noised)}
    assert len({0, 100, *expected.values()}) == 4
    assert figures(noised, tmp_path / "out") == expected


def test_images_are_decoded_once_and_models_see_the_same_pixels(detector, tmp_path, monkeypatch):
    read, decoded = loading.read_image, []
    monkeypatch.setattr(loading, "read_image", lambda path: decoded.append(path) or read(path))
    uncached = {"test_dataloader.dataset.cache_mb": 0}
    sources = [detector("a"), detector("b", shake=1.0), detector("c", size=96)]
    results = sweep(sources, tmp_path / "out", SPECKLE, split="all", cfg_options=uncached)
    assert len(decoded) == 3 * 15
    assert Shaky.seen[:30] == Shaky.seen[30:60] and len(set(Shaky.seen)) == 60
    assert [model.size for model in results.models] == ["64x64", "64x64", "96x96"]
    assert [(pair.model, pair.baseline) for pair in results.differences] == [("b.pth", "a.pth")]


def test_a_stopped_sweep_goes_on(detector, tmp_path, monkeypatch):
    source = detector()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Shaky, "budget", 11)
        figures(source, tmp_path / "out")
    resumed = figures(source, tmp_path / "out")
    assert len(Shaky.seen) == 30 + 1  # The image that was cut short is done again.
    assert resumed == figures(source, tmp_path / "whole")


def test_only_what_has_changed_is_predicted_again(detector, tmp_path, simulated):
    def predictions(source, protocol, **options):
        Shaky.seen.clear()
        predict(source, "a", tmp_path / "out", protocol, split="all", **options)
        return len(Shaky.seen)

    assert predictions(detector(), SPECKLE) == 30
    assert predictions(detector(), Protocol("speckle", [0.5, 1])) == 15
    assert predictions(detector(), Protocol("speckle", [0.5], seed=1)) == 15
    assert predictions(detector(shake=1.0), SPECKLE) == 30
    moved = shutil.copytree(simulated, tmp_path / "moved")
    labels = next(p for p in sorted(moved.rglob("*.xml")) if "<difficult>0" in p.read_text())
    labels.write_text(labels.read_text().replace("<difficult>0", "<difficult>1"))
    assert 2 <= predictions(detector(), SPECKLE, data=moved) <= 4  # It, and a new example scene.


def test_command_runs_the_sonar_kinds_with_moved_boxes(detector, tmp_path):
    words = [*map(str, detector(shake=0.0)), "--noise", "sonar", "--levels", "5"]
    assert main(["sweep", *words, "--out", str(tmp_path / "out")]) == 0
    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    assert len({row["noise"] for row in rows}) == 5
    assert [(row["level"], row["mAP"]) for row in rows] == [("0", "100.0"), ("5.0", "100.0")] * 5


def test_the_loop_in_a_config_does_the_same(detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = detector(test_cfg={"type": "SweepLoop", "levels": [0.5]})
    expected = list(figures(source, "out").values())
    for words, folder in ((["--work-dir", "kept"], "kept"), ([], "work_dirs/sweep")):
        assert main(["test", *map(str, source), "--split", "all", *words]) == 0
        record = json.loads((tmp_path / folder / "results.json").read_bytes())
        assert [row["mAP"] for row in record["results"]] == expected


def test_a_real_run(trained_run, tmp_path):
    swept = predict(trained_run, "run", tmp_path, SPECKLE)
    with closing(Store(tmp_path)) as store:
        stored = store[Key(swept.key, None, swept.images[swept.examples[0]].key)]
    assert stored.picture.startswith(b"\xff\xd8") and len(stored.objects.boxes)
    assert (len(swept.images), swept.size) == (3, "256x256")
    assert swept.variances["counts"].keys() == {"NAN", "NB"}


def test_levels_that_share_a_pass_keep_their_own_detections(trained_run, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdet_nan.models.detector.has_bf16", lambda _: False)
    step, sizes = SonarRCNN.test_step, []
    monkeypatch.setattr(
        SonarRCNN, "test_step", lambda m, data: sizes.append(len(data["inputs"])) or step(m, data)
    )
    protocol, found = Protocol("speckle", [0.1, 0.5, 1]), []
    for fast in (True, False):
        swept = predict(trained_run, "run", tmp_path, protocol, {"model.fast": fast})
        noises = map(protocol.transform, protocol.conditions)
        keys = [Key(swept.key, noise, image.key) for noise in noises for image in swept.images]
        with closing(Store(tmp_path)) as store:
            found.append([store[key].detections.scores.max() for key in keys])
    assert sizes == [1, 3] * 3 + [1] * 12
    assert np.ptp(np.reshape(found[1], (4, 3))[1:], axis=0).max() > 1e-4  # The levels differ.
    np.testing.assert_allclose(*found, rtol=0, atol=1e-5)


def test_shipped_config_sweeps_the_papers_levels():
    settings = dict(Config.fromfile(config_path("faster_rcnn_r18_nan_sonar_sweep")).test_cfg)
    assert settings.pop("type") == "SweepLoop"
    assert [c.level for c in Protocol(**settings).conditions] == [i / 10 for i in range(11)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--noise", "fog"], "must be among"),
        (["--levels", "-1"], "takes a level"),
        (["--noise", "jitter", "--levels", "0.5"], "whole severities"),
        (["absent"], "not a run folder"),
        (["absent.pth"], "Put the config"),
        (["shaky.py", "shaky.pth"], "only once"),
        (["--out", "."], "not a sweep"),
    ],
)
def test_mistakes_stop_before_any_work(detector, tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    assert main(["sweep", "--out", "out", *map(str, detector()), *words]) == 1
    assert cause in capsys.readouterr().err
    assert not Shaky.seen and (tmp_path / "results.csv").read_text() == "mine"
