"""The method as mmdet modules. Read `adversary`, then `nan_roi_head` and `noise_block`."""

from mmdet_nan.models.adversary import NoiseAdversary
from mmdet_nan.models.backbones import NoisyConvNeXt, NoisyResNet, NoisyVGG16
from mmdet_nan.models.baselines import FixedProposalRCNN, OcclusionAdversary
from mmdet_nan.models.convnext import ConvNeXt
from mmdet_nan.models.detector import SonarRCNN
from mmdet_nan.models.nan_roi_head import NANRoIHead
from mmdet_nan.models.noise_block import NoiseBlock
from mmdet_nan.models.vgg import VGG16

__all__ = [
    "VGG16",
    "ConvNeXt",
    "FixedProposalRCNN",
    "NANRoIHead",
    "NoiseAdversary",
    "NoiseBlock",
    "NoisyConvNeXt",
    "NoisyResNet",
    "NoisyVGG16",
    "OcclusionAdversary",
    "SonarRCNN",
]
