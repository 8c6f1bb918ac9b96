"""What a run is good for afterwards, through our code and through mmdet's."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet.apis import DetInferencer, inference_detector, init_detector

import mmdet_nan
from mmdet_nan.cli import main
from mmdet_nan.engine import testing
from mmdet_nan.engine.detector import Detector
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.trained import Trained
from mmdet_nan.errors import InputError


@pytest.fixture
def image(simulated):
    return str(next(simulated.glob("JPEGImages/*")))


def test_stock_inference_agrees_with_ours(trained_run, image):
    run = Run(trained_run)
    ours = Detector(trained_run, device="cpu")(image)
    assert len(ours.scores)
    model = init_detector(str(run.config), str(run.checkpoint), device="cpu")
    assert model.dataset_meta["classes"] == ("aircraft", "human", "ship")
    np.testing.assert_array_equal(
        inference_detector(model, image).pred_instances.bboxes, ours.boxes
    )
    inferencer = DetInferencer(str(run.config), str(run.checkpoint), "cpu", show_progress=False)
    np.testing.assert_array_equal(inferencer(image)["predictions"][0]["bboxes"], ours.boxes)


def test_a_config_with_other_heads_is_refused_by_stock_loading_too(trained_run):
    config = mmdet_nan.config_path("faster_rcnn_r18_sonar")
    options = {"model.roi_head.bbox_head.num_classes": 5}
    with pytest.raises(InputError, match="fc_cls"):
        init_detector(config, str(Run(trained_run).checkpoint), device="cpu", cfg_options=options)


def test_a_checkpoint_of_another_backbone_is_refused(trained_run):
    with pytest.raises(InputError, match="not a checkpoint of this config"):
        Detector("faster_rcnn_r50_sonar", Run(trained_run).checkpoint)


def test_noise_in_the_test_pipeline_stays_off_users_images(trained_run, tmp_path, image):
    config = tmp_path / "noised.py"
    step = "test_dataloader['dataset']['pipeline'].insert(3, dict(type='SpeckleNoise'))"
    config.write_text(f"{Run(trained_run).config.read_text()}\n{step}\n")
    noised = Detector(config, Run(trained_run).checkpoint)
    np.testing.assert_array_equal(noised(image).scores, Detector(trained_run)(image).scores)


def test_a_moved_run_scores_moved_data_the_same(trained_run, simulated, tmp_path):
    def scores(*args):
        return {k: v for k, v in testing.test(*args).items() if k.startswith("sonar")}

    before = sorted(trained_run.rglob("*"))
    expected = scores(Trained.open(trained_run))
    assert sorted(trained_run.rglob("*")) == before
    run, data = (shutil.copytree(each, tmp_path / each.name) for each in (trained_run, simulated))
    np.testing.assert_equal(scores(Trained.open(run), data), expected)


def test_a_later_format_is_refused(trained_run, tmp_path, capsys):
    record = json.loads((trained_run / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(record | {"format": 99, "new": 1}))
    assert main(["test", str(tmp_path)]) == 1
    assert "Upgrade" in capsys.readouterr().err


def test_checkpoints_open_with_plain_torch(trained_run):
    assert torch.load(Run(trained_run).checkpoint, weights_only=True)["meta"]["iter"] == 4


def test_a_run_of_format_1_opens_whole():
    run = Run.open(Path(__file__).parents[1] / "fixtures" / "run_format_1")
    assert (run.record.seed, run.record.classes) == (0, ["aircraft", "human", "ship"])
    assert run.plan.splits["val"] == ["sim_00005"]
    ramp = np.add.outer(np.arange(128), np.arange(128)).astype(np.uint8)
    found = Detector(run.folder, device="cpu", cfg_options={"model.fast": False})(ramp)
    assert (found.labels[0], found.scores[0]) == (1, pytest.approx(0.25286, abs=2e-5))
    np.testing.assert_allclose(found.boxes[0], [11.747, 0, 20.227, 8.415], atol=0.01)


def test_the_configs_split_is_scored_and_a_loose_checkpoint_finds_its_run(trained_run, tmp_path):
    loose = shutil.copy(Run(trained_run).checkpoint, tmp_path / "loose.pth")
    trained = Trained.open(
        Run(trained_run).config, loose, {"test_dataloader.dataset.split": "train"}
    )
    assert testing.test(trained)["leaked_images"] == 12
    trained.cfg.test_dataloader.dataset.data_root = "nowhere"
    with pytest.raises(InputError, match="no data folder nowhere"):
        testing.test(trained)


def test_on_apple_silicon_the_cpu_is_used(trained_run, monkeypatch):
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "mps")
    assert next(Detector(trained_run).model.parameters()).is_cpu
