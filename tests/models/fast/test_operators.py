"""Against torch's convolution, and mmcv's operators: compiled if installed, else torchvision's."""

import pytest
import torch
from mmcv import ops

from mmdet_nan.models.fast import spectral
from mmdet_nan.models.fast.nms import nms_until
from mmdet_nan.models.fast.roi_align import roi_align


def _boxes(count, low, high, largest):
    corners = torch.rand(count, 2) * (high - low) + low
    return torch.cat([corners, corners + torch.rand(count, 2) ** 2 * largest], 1)


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("seed", range(4))
def test_roi_align_in_value_and_gradient_across_borders(seed, ratio, aligned):
    torch.manual_seed(seed)
    features = torch.randn(2, 5, 3 + 7 * seed, 17, requires_grad=True)
    edges = torch.tensor([[0, 0, 68, 40], [8, 8, 8, 8], [-90, -90, -50, -50], [-4, -4, 4, 4]])
    boxes = torch.cat([_boxes(60, -20, 80, 120), edges])
    rois = torch.cat([torch.randint(2, (len(boxes), 1)), boxes], 1)
    ours = roi_align(features, rois, (7, 3), 0.25, ratio, aligned)
    theirs = ops.roi_align(features, rois, (7, 3), 0.25, ratio, "avg", aligned)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    upstream = torch.randn(theirs.shape)
    gradients = [torch.autograd.grad(out, features, upstream)[0] for out in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-4)


def test_roi_align_keeps_geometry_exact_on_bf16_features():
    features = torch.randn(1, 8, 40, 300).bfloat16()
    rois = torch.tensor([[0, 4501.0, 101.0, 4603.0, 399.0]])
    expected = ops.roi_align(features.float(), rois, (7, 7), 1 / 16, 0, "avg", True)
    assert (roi_align(features, rois, (7, 7), 1 / 16) - expected).abs().max() < 0.02


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 0.008)])
@pytest.mark.parametrize("seed", range(4))
def test_the_spectral_convolution_in_value_and_gradient(seed, dtype, tolerance):
    torch.manual_seed(seed)
    count, channels, outputs = torch.randint(8, 70, (3,)).tolist()
    x = torch.randn(1, channels, 4, 4, count).relu().double().requires_grad_()
    weight = torch.randn(outputs, channels, 3, 3).double().requires_grad_()
    upstream = torch.randn(1, outputs, 4, 4, count)
    ours, theirs = (
        (out, *torch.autograd.grad((out * upstream).sum(), (x, weight)))
        for out in (
            spectral.convolve(x.to(dtype), spectral.transform_weight(weight, dtype)),
            torch.conv3d(x, weight[..., None], padding=(1, 1, 0)),
        )
    )
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() < tolerance * other.norm()


@pytest.mark.parametrize("wanted", [1, 300, 5000])
@pytest.mark.parametrize("seed", range(3))
def test_nms_returns_the_first_boxes_of_a_full_nms(seed, wanted):
    torch.manual_seed(seed)
    boxes, scores = _boxes(2000, 0, 100, 200), torch.randperm(2000) / 2000
    boxes[::50, 2:] = boxes[::50, :2]
    expected = ops.nms(boxes, scores, 0.5, max_num=wanted)
    assert len(expected[1]) < 2000
    torch.testing.assert_close(nms_until(boxes, scores, 0.5, wanted), expected, rtol=0, atol=0)
