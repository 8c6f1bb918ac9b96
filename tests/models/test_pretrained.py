import huggingface_hub
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from mmdet_nan.errors import InputError
from mmdet_nan.models.pretrained import load_pretrained


def _resnet(depth, folder):
    source = getattr(torchvision.models, f"resnet{depth}")().eval()
    for layer in source.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.data.uniform_(0.3, 0.9), layer.running_mean.normal_(0, 0.1)
    save_file(source.state_dict(), path := folder / "model.safetensors")
    return source, str(path)


@pytest.mark.parametrize("depth", [18, 101])
def test_resnet_features_are_the_source_models(build, tmp_path, depth):
    source, path = _resnet(depth, tmp_path)
    model = build(f"faster_rcnn_r{depth}_nan_paper", pretrained=path, fast=False)
    model.init_weights()
    model.eval()
    bgr = torch.randint(256, (3, 64, 64)).byte()
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    expected = torch.nn.Sequential(*list(source.children())[:-2])(
        normalise(bgr.flip(0) / 255)[None]
    )
    inputs = model.data_preprocessor({"inputs": [bgr], "data_samples": None})["inputs"]
    features = model.roi_head.shared_head(model.extract_feat(inputs)[0])
    torch.testing.assert_close(features, expected, rtol=1e-3, atol=1e-4)


def test_vgg_features_and_fc7_are_the_source_models(build, tmp_path):
    source = torchvision.models.vgg16(init_weights=False).eval()
    torch.save(source.state_dict(), tmp_path / "vgg.pth")
    model = build("faster_rcnn_vgg16_nan_paper", fast=False)
    load_pretrained(model, str(tmp_path / "vgg.pth"))
    x = torch.randn(1, 3, 112, 112)
    features, expected = model.eval().extract_feat(x)[0], source.features[:-1](x)
    torch.testing.assert_close(features, expected)
    fc6, fc7 = model.roi_head.bbox_head.shared_fcs
    fc7_output = fc7(fc6(features.flatten(1)).relu())
    torch.testing.assert_close(fc7_output, source.classifier[:4](expected.flatten(1)))


@pytest.mark.parametrize("fast", [False, True])
def test_convnext_features_are_timms(build, tmp_path, fast):
    source = timm.create_model("convnext_tiny", depths=(1, 2, 2, 1), ls_init_value=0.5).eval()
    save_file(source.state_dict(), path := tmp_path / "model.safetensors")
    small = {"backbone__depths": (1, 2, 2, 1), "backbone__noise_block": {}}
    model = build("faster_rcnn_sonar_robust", pretrained=str(path), fast=fast, **small)
    model.init_weights()
    x = torch.randn(2, 3, 64, 96)
    with torch.no_grad():
        expected = source.forward_intermediates(x, indices=3, intermediates_only=True)
        for ours, theirs in zip(model.eval().backbone(x), expected, strict=True):
            spread, mean = torch.std_mean(theirs, 1, correction=0, keepdim=True)
            torch.testing.assert_close(ours, (theirs - mean) / spread, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("depth", [34, 50])
def test_another_depth_is_refused_even_where_its_shapes_fit(build, tmp_path, depth):
    with pytest.raises(InputError, match=r"does not fit.*--pretrained none"):
        load_pretrained(build(), _resnet(depth, tmp_path)[1])


@pytest.fixture
def failing_hub(monkeypatch, tmp_path):
    """Make the hub refuse, and return the empty place of ResNet-18 in its cache."""

    def refuse(*_):
        raise OSError("403 Forbidden\nand many more lines")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    return tmp_path / "models--timm--resnet18.tv_in1k"


def test_a_failed_download_gives_the_cause_and_the_way_out(build, failing_hub):
    with pytest.raises(InputError, match=r"timm/resnet18.tv_in1k.*403 Forbidden\n.*--pretrained"):
        build().init_weights()


def test_weights_downloaded_before_need_no_hub(build, failing_hub):
    (snapshot := failing_hub / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (failing_hub / "refs").mkdir()
    (failing_hub / "refs" / "main").write_text(snapshot.name)
    source, _ = _resnet(18, snapshot)
    (model := build()).init_weights()
    assert torch.equal(model.backbone.layer1[0].conv1.weight, source.layer1[0].conv1.weight)


def test_timm_weights_are_refused_by_a_caffe_backbone(build):
    with pytest.raises(InputError, match="Caffe"):
        build(backbone__style="caffe").init_weights()
