import json

import cv2
import numpy as np
import pytest
import torch
from mmdet.datasets import BaseDetDataset
from mmdet.registry import METRICS
from mmengine.evaluator import Evaluator
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

from mmdet_nan import InputError

RESIZE = {"type": "Resize", "scale": (200, 200)}
ANNOTATIONS = {"type": "LoadAnnotations"}
INSTANCES = [
    {"bbox": [10, 10, 30, 30], "bbox_label": 0, "ignore_flag": 0},
    {"bbox": [40, 10, 60, 30], "bbox_label": 0, "ignore_flag": 1},
    {"bbox": [10, 40, 30, 60], "bbox_label": 1, "ignore_flag": 0},
    {"bbox": [40, 40, 60, 60], "bbox_label": 1, "ignore_flag": 0},
]


@pytest.fixture
def evaluate(tmp_path):
    """Run a stock dataset's one image through `steps`, and detect its first three boxes."""

    def run(steps, labels=(0, 0, 1), test_mode=True):
        init_default_scope("mmdet")
        cv2.imwrite(str(tmp_path / "a.png"), np.zeros((64, 64, 3), np.uint8))
        image = {"img_path": str(tmp_path / "a.png"), "instances": INSTANCES}
        content = {"metainfo": {"classes": ["ship", "mine", "human"]}, "data_list": [image]}
        (tmp_path / "a.json").write_text(json.dumps(content))
        pack = {"type": "PackDetInputs", "meta_keys": ("ori_shape", "scale_factor")}
        pipeline = [{"type": "LoadImageFromFile"}, *steps, pack]
        dataset = BaseDetDataset(
            ann_file=str(tmp_path / "a.json"), pipeline=pipeline, test_mode=test_mode
        )
        sample = dataset[0]["data_samples"]
        sample.pred_instances = InstanceData(
            bboxes=torch.tensor([one["bbox"] for one in INSTANCES[:3]]),
            labels=torch.tensor(labels),
            scores=torch.tensor([0.5, 0.9, 0.7], dtype=torch.bfloat16),
        )
        evaluator = Evaluator(METRICS.build({"type": "SonarAPMetric"}))
        evaluator.dataset_meta = dataset.metainfo
        evaluator.process([sample])
        return evaluator.evaluate(1)

    return run


@pytest.mark.parametrize("steps", [[RESIZE, ANNOTATIONS], [ANNOTATIONS, RESIZE], [RESIZE]])
def test_figures_do_not_depend_on_where_annotations_load(evaluate, steps):
    expected = {
        "mAP": 75,
        "mAP_11pt": (100 + 600 / 11) / 2,
        "AP/ship": 100,
        "AP/mine": 50,
        "AP/human": np.nan,
        "AP_11pt/ship": 100,
        "AP_11pt/mine": 600 / 11,
        "AP_11pt/human": np.nan,
    }
    expected = {f"sonar/{key}": value for key, value in expected.items()}
    assert evaluate(steps) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"steps": [{"type": "RandomFlip", "prob": 1.0}, ANNOTATIONS]}, "flips"),
        ({"steps": [ANNOTATIONS, RESIZE], "test_mode": False}, "test_mode=True"),
        ({"steps": [], "labels": (0, 0, 3)}, "only 3 classes"),
    ],
)
def test_what_cannot_be_scored_is_refused(evaluate, arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(**arguments)
