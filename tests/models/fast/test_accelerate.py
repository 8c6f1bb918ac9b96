from unittest.mock import Mock

import pytest
import torch

from mmdet_nan.models import detector
from mmdet_nan.models.fast import onednn, spectral
from mmdet_nan.models.fast.precision import has_bf16

FEW = {"train_cfg__rpn_proposal__max_per_img": 12, "test_cfg__rpn__max_per_img": 12}
FEW |= {"train_cfg__rpn__sampler__num": 16}
FPN = {"backbone__depth": 18, "neck__in_channels": [64, 128, 256, 512]}
FPN |= {"backbone__init_cfg": None, "roi_head__bbox_head__num_classes": 3}
MODELS = [
    (
        "faster_rcnn_r18_sonar",
        {"backbone__frozen_stages": -1, "backbone__norm_cfg__requires_grad": True},
    ),
    (
        "faster_rcnn_r18_sonar",
        {"backbone__norm_eval": False, "roi_head__shared_head__norm_eval": False},
    ),
    ("faster_rcnn_r50_sonar", {}),
    ("faster_rcnn_vgg16_sonar", {"roi_head__bbox_head__fc_out_channels": 32}),
    ("mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py", FPN),
]


@pytest.fixture
def pair(build):
    def pair(config, options):
        fast, stock = (
            build(config, pretrained=None, fast=on, **FEW, **options) for on in (True, False)
        )
        stock.init_weights()
        for layer in stock.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.weight.data.uniform_(0.4, 0.8), layer.bias.data.normal_(0, 0.1)
                layer.running_mean.normal_(0, 0.1), layer.running_var.uniform_(0.5, 1.5)
        fast.load_state_dict(stock.state_dict())
        return fast, stock

    return pair


def _error(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm().clamp_min(1e-12)).item()


@pytest.mark.parametrize(
    ("config", "options", "fused"), [*((*model, True) for model in MODELS), (*MODELS[0], False)]
)
def test_in_float32_it_is_the_stock_detector(
    pair, batch, losses_of, monkeypatch, config, options, fused
):
    monkeypatch.setattr(onednn, "AVAILABLE", onednn.AVAILABLE and fused)
    monkeypatch.setattr(detector, "has_bf16", lambda _: False)
    results = []
    for model in pair(config, options):
        torch.manual_seed(0)
        losses = losses_of(model, batch(side=160))
        with torch.no_grad():
            found = model.eval().test_step(batch())[1].pred_instances
        gradients = {n: p.grad for n, p in model.named_parameters() if p.requires_grad}
        results.append(
            {**losses, **gradients, "scores": found.scores, "boxes": found.bboxes.sum(0)}
        )
    ours, theirs = results
    assert len(theirs["scores"])
    assert {name: e for name in theirs if (e := _error(ours[name], theirs[name])) > 5e-3} == {}


@pytest.mark.skipif(not has_bf16(torch.device("cpu")), reason="this processor has no bf16")
@pytest.mark.parametrize(("config", "options"), [MODELS[0], *MODELS[2:]])
def test_in_bf16_features_stay_close_and_boxes_stay_float32(pair, batch, config, options):
    features = []
    for model in pair(config, options):
        model.backbone.register_forward_hook(lambda *call: features.append(call[2][-1]))
        with torch.no_grad():
            found = model.eval().test_step(batch())[0].pred_instances
        assert found.bboxes.dtype == found.scores.dtype == torch.float32
    assert [each.dtype for each in features] == [torch.bfloat16, torch.float32]
    assert _error(*features) < 0.03


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2]])
@pytest.mark.parametrize(
    ("dtype", "in_gradients", "in_values"),
    [(torch.bfloat16, 0.2, 0.02), (torch.float32, 5e-3, 1e-5)],  # Rounding flips some ReLUs.
)
def test_the_shared_head_stays_close_for_few_and_many_rois(
    pair, monkeypatch, model, dtype, in_gradients, in_values
):
    bf16 = dtype == torch.bfloat16
    if not (has_bf16(torch.device("cpu")) if bf16 else onednn.AVAILABLE):
        pytest.skip(f"this processor has no fast path in {dtype}")
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    monkeypatch.setattr(spectral, "convolve", convolve := Mock(wraps=spectral.convolve))
    fast, stock = (each.train().roi_head.shared_head for each in pair(*model))
    rois = torch.randn(40, stock.layer4[0].conv1.in_channels, 7, 7).relu()
    expected, upstream = stock(rois), torch.randn(40, 1, 4, 4)
    with torch.autocast("cpu", enabled=bf16):
        found = fast(rois.to(dtype))
    assert convolve.called
    for out in (found, expected):
        (out * upstream).sum().backward()
    for ours, theirs in zip(fast.parameters(), stock.parameters(), strict=True):
        assert not theirs.requires_grad or _error(ours.grad, theirs.grad) < in_gradients

    fast.eval()
    for count in (40, 5, 40):
        convolve.reset_mock()
        with torch.no_grad(), torch.autocast("cpu", enabled=bf16):
            assert _error(fast(rois[:count].to(dtype)), expected[:count]) < in_values
        assert convolve.called == (count == 40)


def test_changed_weights_are_seen_by_the_next_prediction(build, batch):
    model, other = build().eval(), build().eval()

    @torch.no_grad()
    def scores(model):
        return model.test_step(batch())[0].pred_instances.scores.tolist()

    assert scores(model) != scores(other)
    model.load_state_dict(other.state_dict())
    assert scores(model) == scores(other)
    model.backbone.conv1.weight.data.neg_()
    assert scores(model.eval()) != scores(other)


def test_other_models_in_the_process_are_untouched(build, batch):
    stock = build(fast=False).eval()
    with torch.no_grad():
        before = stock.test_step(batch())[0].pred_instances.scores
        build().eval().test_step(batch())
        assert torch.equal(stock.test_step(batch())[0].pred_instances.scores, before)
    assert not any("forward" in vars(module) for module in stock.modules())
