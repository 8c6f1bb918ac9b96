"""mmdet's two-stage detector, with pretrained weights by name and the fast path."""

from typing import Any

import torch
from mmdet.models.detectors import TwoStageDetector
from mmdet.registry import MODELS
from mmdet.structures import OptSampleList, SampleList
from torch import Tensor

from mmdet_nan.errors import InputError
from mmdet_nan.models.fast.accelerate import accelerate
from mmdet_nan.models.fast.kernels import forget_weights
from mmdet_nan.models.fast.precision import has_bf16
from mmdet_nan.models.noise_block import NoiseBlock
from mmdet_nan.models.pretrained import load_pretrained

_NOISY = {name: f"Noisy{name}" for name in ("ResNet", "VGG16", "ConvNeXt")}


@MODELS.register_module()
class SonarRCNN(TwoStageDetector):
    """Faster, Fast, Mask or Cascade R-CNN, with their settings and weight names.

    Args:
        backbone: A ResNet, VGG16 or ConvNeXt may have the settings of a `noise_block`.
        pretrained: ImageNet weights to start training from: a Hugging Face name or a file.
        fast: Use the fast path, in bf16 where the hardware has it. False runs mmdet's own layers
            and operators in float32.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        pretrained: str | None = None,
        fast: bool = True,
        **settings: Any,
    ) -> None:
        backbone = dict(backbone)
        if (block := backbone.pop("noise_block", None)) is not None:
            scaling = settings.get("data_preprocessor") or {}
            pixels = {"pixel_mean": scaling.get("mean", [0]), "pixel_std": scaling.get("std", [1])}
            kind = _NOISY.get(backbone["type"], backbone["type"])
            backbone = {**backbone, "type": kind, "noise_block": {**pixels, **block}}
        super().__init__(backbone=backbone, **settings)
        self.pretrained, self.fast = pretrained, fast
        self._noise_blocks = [m for m in self.modules() if isinstance(m, NoiseBlock)]
        if fast:
            accelerate(self)

    def init_weights(self) -> None:
        super().init_weights()
        if self.pretrained:
            load_pretrained(self, self.pretrained)

    def train(self, mode: bool = True) -> "SonarRCNN":
        forget_weights(self)
        return super().train(mode)

    def forward(
        self, inputs: Tensor, data_samples: OptSampleList = None, mode: str = "tensor"
    ) -> Any:
        if not self.fast:
            return super().forward(inputs, data_samples, mode)
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        if not has_bf16(inputs.device):
            return super().forward(inputs, data_samples, mode)
        with torch.autocast(inputs.device.type, torch.bfloat16):
            return super().forward(inputs, data_samples, mode)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        losses = super().loss(batch_inputs, batch_data_samples)
        for block in self._noise_blocks:
            if block.noising:
                losses |= block.adversary.statistics("nb")
        return losses

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        """Refuse weights of another shape. mmengine would warn, and predict with random ones."""
        for name, own in self.named_parameters(prefix.rstrip(".")):
            if name in state and state[name].shape != own.shape:
                raise InputError(
                    f"The checkpoint's {name} has shape {tuple(state[name].shape)}, not "
                    f"{tuple(own.shape)}. Use the config.py of the run that wrote the checkpoint."
                )
        super()._load_from_state_dict(state, prefix, *args)
