"""ImageNet weights, from the Hugging Face hub or a file, put where a detector needs them."""

import re
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from mmdet_nan.compat.checkpoints import read_checkpoint
from mmdet_nan.errors import InputError
from mmdet_nan.models.vgg import VGG16
from mmdet_nan.models.weights import detector_weights

_WAY_OUT = "Pass --pretrained FILE with weights for this backbone, or --pretrained none."
# VGG's fc6 and fc7, as timm and torchvision name them.
_VGG_LAYERS = r"^(pre_logits\.fc1|classifier\.0)\.", r"^(pre_logits\.fc2|classifier\.3)\."


def load_pretrained(detector: Any, source: str) -> None:
    """Load a classifier's weights. `layer4` goes to a shared head, fc6 and fc7 to the box head.

    Args:
        source: A file, or a hub name such as "timm/resnet50.tv_in1k".
    """
    if source.startswith("timm/") and getattr(detector.backbone, "style", None) == "caffe":
        raise InputError(f"{source} fits a Caffe-style ResNet in shape only. {_WAY_OUT}")
    content = read_checkpoint(_locate(source))
    weights = {
        re.sub(r"^(module\.)?(backbone\.)?", "", name): value
        for name, value in content.get("state_dict", content).items()
    }
    _load_part(detector.backbone, weights, source)
    if detector.roi_head.with_shared_head:
        _load_part(detector.roi_head.shared_head, weights, source)
    if isinstance(detector.backbone, VGG16):
        for layer, pattern in zip(detector.roi_head.bbox_head.shared_fcs, _VGG_LAYERS, strict=True):
            own = {re.sub(pattern, "", k): v for k, v in weights.items() if re.match(pattern, k)}
            _load_part(layer, {k: v.flatten(min(v.ndim - 1, 1)) for k, v in own.items()}, source)


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    is_file_name = path.suffix in (".pth", ".pt", ".bin", ".safetensors")
    if path.exists() or is_file_name or not re.fullmatch(r"[\w-]+/[\w.-]+", source):
        return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    file = source, "model.safetensors"
    try:
        # The download asks the hub even for a file it has, which can fail a study hours in.
        cached = try_to_load_from_cache(*file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(*file))
    except Exception as error:  # The hub's errors have no common base.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"Could not download {source} from Hugging Face: {cause}\n{_WAY_OUT}"
        ) from error


def _load_part(part: nn.Module, weights: dict[str, Tensor], source: str) -> None:
    """Fill all of `part`, from weights that have nothing more inside the layers it has."""
    needed = detector_weights(part)
    layers = {name.partition(".")[0] for name in needed}
    given = {
        name: value
        for name, value in weights.items()
        if name.partition(".")[0] in layers and not name.endswith("num_batches_tracked")
    }
    for name in sorted(needed.keys() | given.keys()):
        if name not in given or name not in needed or given[name].shape != needed[name].shape:
            fault = "missing" if name not in given else "for another architecture"
            raise InputError(f"{source} does not fit this model: {name} is {fault}. {_WAY_OUT}")
    part.load_state_dict(given, strict=False)
