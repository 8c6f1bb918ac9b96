"""VGG16 as a Faster R-CNN backbone, which mmdet lacks. This file needs nothing else of ours."""

from typing import Any

from mmcv.cnn.vgg import make_vgg_layer
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

_STAGES = ((3, 64, 2), (64, 128, 2), (128, 256, 3), (256, 512, 3), (512, 512, 3))


@MODELS.register_module()
class VGG16(BaseModule):
    """VGG16 up to conv5_3, at stride 16, with torchvision's weight names.

    Args:
        frozen_stages: How many of the five stages are not trained.
    """

    def __init__(self, frozen_stages: int = 2, init_cfg: dict[str, Any] | None = None) -> None:
        super().__init__(init_cfg or {"type": "Kaiming", "layer": "Conv2d"})
        layers: list[nn.Module] = []
        for index, stage in enumerate(_STAGES):
            trained = index >= frozen_stages
            layers += [layer.requires_grad_(trained) for layer in make_vgg_layer(*stage)]
        self.features = nn.Sequential(*layers[:-1])

    def forward(self, x: Tensor) -> tuple[Tensor]:
        return (self.features(x),)
