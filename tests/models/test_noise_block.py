import pytest
import torch
from mmdet.registry import MODELS
from torch import nn

from mmdet_nan.errors import InputError
from mmdet_nan.models import NoiseBlock, noise_block

PIXELS = {"on": "pixels", "pixel_mean": [120.0, 110.0, 100.0], "pixel_std": [60.0, 50.0, 40.0]}
BACKBONES = [
    (
        "ResNet",
        {
            "depth": depth,
            "num_stages": 1,
            "strides": [1],
            "dilations": [1],
            "out_indices": [0],
            "frozen_stages": 1,
        },
    )
    for depth in (18, 152)
] + [("VGG16", {})]


def _pair(kind, settings, block):
    noisy = MODELS.build({"type": f"Noisy{kind}", "noise_block": block, **settings})
    return noisy, MODELS.build({"type": kind, **settings})


@pytest.mark.parametrize("distribution", ["rayleigh", "gaussian"])
def test_feature_noise_keeps_the_shape_and_the_mean(distribution):
    x = torch.full((1, 4, 200, 180), 2.0)
    noised = NoiseBlock(4, noise={"distribution": distribution})(x)
    unit_variance = {"rayleigh": 2 - torch.pi / 2, "gaussian": 1}[distribution]
    assert noised.shape == x.shape
    assert noised.mean().item() == pytest.approx(2, abs=0.02)
    assert noised.var().item() == pytest.approx(4 * 0.5 * unit_variance, rel=0.03)


def test_pixel_noise_is_equation_14_on_grey_values():
    block = NoiseBlock(3, **PIXELS, noise={"budget": 0.01})
    mean, std = (torch.tensor(PIXELS[key]).view(3, 1, 1) for key in ("pixel_mean", "pixel_std"))
    grey = torch.tensor([0.0, 40.0, 80.0]).view(1, 3, 1, 1).expand(400, 3, 32, 32)
    black, dark, light = (block((grey - mean) / std) * std + mean).detach().unbind(1)
    assert black.abs().max() < 1e-3
    assert torch.allclose(2 * dark, light, atol=1e-3)
    assert (light / 80).var().item() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("prob", [0.25, 0.6, 1])
def test_a_share_of_the_images_is_speckled_at_uniform_levels(prob):
    block = NoiseBlock(3, **PIXELS, prob=prob, noise={"budget": 0.01})
    noised = block(torch.zeros(1000, 3, 32, 32)).detach()
    levels = (noised[:, 0] * PIXELS["pixel_std"][0] / PIXELS["pixel_mean"][0]).var((1, 2))
    speckled = levels[levels > 1e-8]
    assert len(speckled) / len(levels) == pytest.approx(prob, abs=0.05)
    quartiles = speckled.quantile(torch.tensor([0.25, 0.5, 0.75])).tolist()
    assert quartiles == pytest.approx([0.005, 0.01, 0.015], abs=0.002)


def test_one_image_gives_the_predictor_spread_and_a_gradient():
    block = NoiseBlock(4)
    block(torch.rand(1, 4, 40, 40)).square().sum().backward()
    assert block.adversary.last_variance.std() > 0.1
    assert block.adversary.predictor[0].weight.grad.abs().sum() > 0


@pytest.mark.parametrize(("kind", "settings"), BACKBONES)
def test_the_fusion_folds_exactly_and_travels_in_stock_keys(kind, settings, monkeypatch):
    monkeypatch.setattr(noise_block, "unit_noise", lambda x, *_: torch.zeros_like(x))
    noisy, plain = _pair(kind, settings, {})
    noisy.init_weights()
    nn.init.normal_(noisy.noise_block.fusion, std=0.1)
    x = torch.randn(1, 3, 32, 32)
    noisy.train()
    expected = noisy(x)[0]
    assert expected.abs().max() > 0

    state = noisy.state_dict()
    assert not plain.load_state_dict(state, strict=False).missing_keys
    again, _ = _pair(kind, settings, {})
    again.load_state_dict(state)
    for model, training in ((plain, False), (noisy, False), (noisy, True), (again, True)):
        model.train(training)
        torch.testing.assert_close(model(x)[0], expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("kind", "settings"), BACKBONES)
def test_a_stock_checkpoint_replaces_a_learned_fusion(kind, settings):
    noisy, plain = _pair(kind, settings, {})
    nn.init.normal_(noisy.noise_block.fusion)
    assert not noisy.load_state_dict(plain.state_dict(), strict=False).unexpected_keys
    noisy.eval(), plain.eval()
    x = torch.randn(1, 3, 32, 32)
    torch.testing.assert_close(noisy(x), plain(x))


@pytest.mark.parametrize("block", [{}, PIXELS])
@pytest.mark.parametrize(("kind", "settings"), BACKBONES)
def test_the_block_trains_behind_a_frozen_stem(kind, settings, block):
    noisy, _ = _pair(kind, settings, block)
    noisy.train()
    noisy(torch.randn(1, 3, 32, 32))[0].sum().backward()
    assert all(p.grad is not None for p in noisy.noise_block.parameters())
    assert all(p.grad is None for name, p in noisy.named_parameters() if "unfolded" in name)


def test_as_a_neck_it_shifts_nothing_between_training_and_test(build, batch, losses_of):
    fpn = {"type": "FPN", "in_channels": [64, 128, 256, 512], "out_channels": 256, "num_outs": 5}
    model = build(
        "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py",
        backbone__depth=18,
        neck=[fpn, {"type": "NoiseBlock", "in_channels": 256}],
        train_cfg__rpn_proposal__max_per_img=8,
    )
    assert losses_of(model, batch())["nb_variance_std"] > 0
    block, x = model.neck[1], torch.ones(1, 256, 64, 64)
    nn.init.normal_(block.fusion, std=0.05)
    assert (block(x).mean((2, 3)) - 1).abs().max() < 0.05
    assert block.eval()(x) is x


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"on": "pixels"}, "pixel_mean"),
        ({"on": "image"}, "'image'"),
        ({**PIXELS, "prob": 0}, "prob"),
        ({**PIXELS, "prob": 45}, "prob"),
        ({"prob": 0.5}, "1 on features"),
        ({"noise": {"gamma": -1}}, "gamma"),
        ({"noise": {"distribution": "normal"}}, "rayleigh, gaussian"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        NoiseBlock(3, **settings)
