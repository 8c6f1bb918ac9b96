"""The weights that both sides of a benchmark load."""

from pathlib import Path
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope

from mmdet_nan.models.weights import detector_weights


def save_random_weights(model: dict[str, Any], path: Path) -> None:
    """Seeded random weights, which need no download, with no residual branch switched off."""
    torch.manual_seed(0)
    backbone = {**model["backbone"], "init_cfg": None}
    with DefaultScope.overwrite_default_scope("mmdet"):
        detector = MODELS.build(ConfigDict(model, fast=False, pretrained=None, backbone=backbone))
        detector.init_weights()
    for layer in detector.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.data.clamp_(min=0.1)
    torch.save(detector_weights(detector), path)
