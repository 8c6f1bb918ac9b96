"""Set STOCK_PYTHON to a Python with compiled mmcv to run the stock side there."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import mmdet
import numpy as np
import onnxruntime
import pytest
import torch
from mmdet.registry import MODELS
from mmengine.registry import init_default_scope

from mmdet_nan.cli import main
from mmdet_nan.compat import ops
from mmdet_nan.engine.config import load_config
from mmdet_nan.engine.detector import Detector
from mmdet_nan.engine.run import Run, RunRecord
from mmdet_nan.errors import InputError
from mmdet_nan.export.folder import export
from mmdet_nan.export.stock import plain_model

CLASSES = ("aircraft", "человек", "ship's boat")
SCTD = Path(__file__).parents[3] / "shared" / "data" / "sctd"
CONFIGS = Path(__file__).parents[2] / "configs"
STOCK = Path(mmdet.__file__).parent / ".mim" / "configs"
SMALL_VGG = {"model.roi_head.bbox_head.fc_out_channels": 16}
SMALL_CONVNEXT = {"model.backbone.depths": (1, 1, 2, 1)}
SMALL_FPN = {
    "model.backbone.depth": 18,
    "model.neck.in_channels": [64, 128, 256, 512],
    "model.roi_head.type": "NANRoIHead",
}
RECIPES = {
    "r18": ("faster_rcnn_r18_nan_sonar", {}),
    "r18_paper": ("faster_rcnn_r18_nan_paper", {}),
    "vgg16": ("faster_rcnn_vgg16_nan_sonar", SMALL_VGG),
    "vgg16_paper": ("faster_rcnn_vgg16_nan_paper", SMALL_VGG),
    "default": ("faster_rcnn_sonar_robust", SMALL_CONVNEXT),
    "default_nb": ("faster_rcnn_sonar_robust", SMALL_CONVNEXT | {"model.backbone.noise_block": {}}),
    "fpn": (STOCK / "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", SMALL_FPN | SMALL_VGG),
    "cascade": (STOCK / "cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py", SMALL_FPN),
}
ONNX = ["r18", "vgg16_paper", "default", "fpn"]


def make_run(folder, config, options):
    """A run of seeded weights, whose fusion is far from the identity and whose scores vary."""
    cfg = load_config(config, options | {"model.fast": False, "model.test_cfg.rpn.max_per_img": 20})
    for step in cfg.test_dataloader.dataset.pipeline:
        if step.type == "Resize":
            step.scale = (160, 120)
    heads = cfg.model.roi_head.bbox_head
    for head in heads if isinstance(heads, list) else [heads]:
        head.num_classes = len(CLASSES)
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    for name, weight in model.named_parameters():
        if "fusion" in name:
            weight.data += torch.randn_like(weight) / 10
        elif "gamma" in name:
            weight.data.fill_(0.5)
        elif weight.ndim > 1:
            # Small last layers, or scores would all be 1, and the order of ties would decide.
            torch.nn.init.kaiming_normal_(weight, a=20 if re.search("_reg|rpn_cls", name) else 0.7)
    folder.mkdir(parents=True)
    (run := Run(folder)).start(RunRecord(0, None, list(CLASSES), {}), None)
    cfg.dump(run.config)
    meta = {"dataset_meta": {"classes": CLASSES}}
    torch.save({"meta": meta, "state_dict": model.state_dict()}, folder / "iter_1.pth")
    return folder


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The folder that holds `runs/NAME` and its export `NAME`, which has been moved."""
    root = tmp_path_factory.mktemp("export")
    for name, recipe in RECIPES.items():
        run = make_run(root / "runs" / name, *recipe)
        onnx = ["--onnx"] * (name in ONNX)
        assert main(["export", str(run), "--out", str(root / "new"), *onnx]) == 0
        (root / "new").rename(root / name)
    yield root
    shutil.rmtree(root)


def session(folder):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def assert_same(found, expected, pixels=0.01, score=1e-4):
    """Every detection has its twin. The order of equal scores is free."""
    (boxes, labels, scores), (true_boxes, true_labels, true_scores) = found, expected
    np.testing.assert_allclose(scores, true_scores, atol=score)
    near = np.abs(boxes[:, None] - true_boxes).max(2) < pixels
    assert (near & (labels[:, None] == true_labels)).any(1).all()


def test_stock_mmdet_gives_the_same_detections(exported, simulated, tmp_path):
    image = next(simulated.glob("JPEGImages/*"))
    script, folders = Path(__file__).with_name("stock_side.py"), map(exported.joinpath, RECIPES)
    command = [os.environ.get("STOCK_PYTHON", sys.executable), script, ops.__file__, image]
    done = subprocess.run([*command, *folders], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in RECIPES:
        stock, ours = np.load(exported / name / "found.npz"), Detector(exported / "runs" / name)
        assert tuple(stock["classes"]) == CLASSES
        assert len(set(stock["scores"].round(3))) > 3
        assert_same([stock[key] for key in ("bboxes", "labels", "scores")], ours(image))
        own_module = name.startswith(("vgg", "default"))
        assert len(list((exported / name).glob("*.py"))) == 1 + own_module


@pytest.mark.parametrize("name", ONNX)
def test_onnxruntime_agrees_with_torch(exported, simulated, name):
    runtime, detector = session(exported / name), Detector(exported / "runs" / name, device="cpu")
    assert tuple(json.loads(runtime.get_modelmeta().custom_metadata_map["classes"])) == CLASSES
    paths = [next(simulated.glob("JPEGImages/*")), *sorted(SCTD.rglob("*.jpg"))[:2]]
    seabed = np.random.default_rng(0).rayleigh(60, (120, 160, 1)).clip(0, 255).repeat(3, 2)
    for image in (seabed.astype(np.uint8), *(cv2.imread(str(path)) for path in paths)):
        # OpenCV's resizing is an approximation in integers, so it is given nothing to round.
        image = cv2.resize(image, (90, 160) if name == "fpn" else (160, 120))
        for pixels in (image, image.repeat(2, 0).repeat(2, 1)):
            assert_same(runtime.run(None, {"image": pixels}), detector(pixels))


def test_every_shipped_config_has_a_stock_form():
    paths = [*CONFIGS.glob("*.py"), *CONFIGS.glob("paper/*.py")]
    assert len(paths) > 10
    for path in paths:
        assert not re.search("Nois|noise|NAN|Sonar", str(plain_model(load_config(path).model)))


def test_onnx_can_find_nothing(exported, tmp_path):
    never = {"model.test_cfg.rcnn.score_thr": 1.0}
    export(exported / "runs" / "r18", tmp_path, onnx=True, cfg_options=never)
    found = session(tmp_path).run(None, {"image": np.zeros((50, 70, 3), np.uint8)})
    assert [field.shape for field in found] == [(0, 4), (0,), (0,)]


def test_a_trained_run_exports_and_loads_beside_this_package(trained_run, simulated, tmp_path):
    image = next(simulated.glob("JPEGImages/*"))
    config, checkpoint = export(trained_run, tmp_path)
    fp32 = {"cfg_options": {"model.fast": False}}
    assert_same(Detector(config, checkpoint, **fp32)(image), Detector(trained_run, **fp32)(image))
    with pytest.raises(InputError, match="not an empty folder"):
        export(trained_run, tmp_path)


def test_what_onnx_cannot_hold_is_refused_by_name(exported, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="not CascadeRCNN"):
        export(exported / "runs" / "cascade", tmp_path, onnx=True)
    monkeypatch.delitem(sys.modules, "mmdet_nan.export.onnx_file")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"needs onnx.*\[onnx\]"):
        export(exported / "runs" / "r18", tmp_path, onnx=True)
    assert not list(tmp_path.iterdir())
