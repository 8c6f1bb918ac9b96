import pytest
import torch
from mmcv import _ext, ops

from mmdet_nan import compat
from mmdet_nan.cli import main


def test_nms_on_a_case_worked_by_hand():
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 4.9], [0, 0, 10, 9]])
    scores = torch.tensor([0.9, 0.5, 0.7])
    assert ops.nms(boxes, scores, 0.5)[1].tolist() == [0, 1]
    assert ops.nms(boxes, scores, 0.5, offset=1)[1].tolist() == [0]


def test_roi_align_on_a_ramp():
    ramp = torch.arange(8.0).expand(1, 1, 8, 8).contiguous().requires_grad_()
    pooled = ops.RoIAlign((1, 2))(ramp, torch.tensor([[0.0, 2, 2, 6, 6]]))
    assert pooled.flatten().tolist() == [2.5, 4.5]
    pooled.sum().backward()
    assert ramp.grad[0, 0, 2].tolist() == [0, 0, *[1 / 8] * 4, 0, 0]


@pytest.mark.skipif(hasattr(_ext, "__file__"), reason="mmcv is compiled")
def test_a_missing_operator_fails_by_name_when_called():
    with pytest.raises(NotImplementedError, match="softnms needs compiled mmcv"):
        ops.soft_nms(torch.zeros(1, 4), torch.ones(1))


def test_without_mmcv_the_first_command_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(compat, "find_spec", lambda name: None if name == "mmcv" else name)
    assert main(["train", "faster_rcnn_r18_sonar"]) == 1
    assert (
        'no mmcv. In the mmdet_nan checkout, run pip install ".[standalone]"'
        in capsys.readouterr().err
    )
