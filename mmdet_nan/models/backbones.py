"""Backbones with a Noise Block at their first convolution, where mmdet has no slot for a plugin."""

from typing import Any

import torch
from mmdet.models.backbones import ResNet
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmdet_nan.errors import InputError
from mmdet_nan.models.convnext import ConvNeXt
from mmdet_nan.models.noise_block import NoiseBlock
from mmdet_nan.models.vgg import VGG16


@MODELS.register_module()
class NoisyResNet(ResNet):
    """mmdet's ResNet, with its settings and weight names, and a `noise_block` at `conv1`."""

    def __init__(self, noise_block: dict[str, Any], **settings: Any) -> None:
        super().__init__(**settings)
        if self.deep_stem:
            raise InputError("NoisyResNet needs one first convolution, which deep_stem removes.")
        self.conv1: nn.Conv2d = _attach(self, self.conv1, noise_block)


@MODELS.register_module()
class NoisyVGG16(VGG16):
    """`VGG16`, with its settings and weight names, and a `noise_block` at conv1_1."""

    def __init__(self, noise_block: dict[str, Any], **settings: Any) -> None:
        super().__init__(**settings)
        self.features[0] = _attach(self, self.features[0], noise_block)


@MODELS.register_module()
class NoisyConvNeXt(ConvNeXt):
    """`ConvNeXt`, with its settings and weight names, and a `noise_block` at its stem."""

    def __init__(self, noise_block: dict[str, Any], **settings: Any) -> None:
        super().__init__(**settings)
        self.stem[0] = _attach(self, self.stem[0], noise_block)


class FoldingConv2d(nn.Conv2d):
    """A convolution followed by a Noise Block, whose fusion it absorbs for testing.

    Training uses `unfolded`. `weight` and `bias` are derived from it, with the fusion folded in,
    whenever the module is saved or put in test mode. So a test pass is one plain convolution, and
    stock code that loads a checkpoint and skips the keys it does not know gets the same detector.
    """

    block: NoiseBlock

    def __init__(self, conv: Any, block: NoiseBlock) -> None:
        sizes = conv.in_channels, conv.out_channels, conv.kernel_size
        super().__init__(*sizes, conv.stride, conv.padding, bias=conv.bias is not None)
        self.requires_grad_(False)
        self.unfolded: Any = nn.ParameterDict(dict(conv.named_parameters()))
        vars(self)["block"] = block  # Not a child, or freezing the stem would freeze it too.
        block.folds = True
        self._fold()

    @property
    def is_plain(self) -> bool:
        """Whether a forward pass now is the convolution with `weight` and `bias`, and no more."""
        return not self.training

    def init_weights(self) -> None:
        """Take over what the backbone's initialiser wrote into `weight` and `bias`."""
        with torch.no_grad():
            for name, parameter in self.unfolded.items():
                parameter.copy_(getattr(self, name))

    def forward(self, x: Tensor) -> Tensor:
        if self.is_plain:
            return super().forward(x)
        if self.block.noising:
            return self.block(
                self._conv_forward(x, self.unfolded.weight, self.unfolded.get("bias"))
            )
        folded = self._folded()
        return self._conv_forward(x, folded["weight"], folded.get("bias"))

    def train(self, mode: bool = True) -> "FoldingConv2d":
        if not mode:
            self._fold()
        return super().train(mode)

    def _folded(self) -> dict[str, Tensor]:
        fusion = self.block.clean_fusion().detach()
        return {name: torch.tensordot(fusion, value, 1) for name, value in self.unfolded.items()}

    @torch.no_grad()
    def _fold(self) -> None:
        for name, value in self._folded().items():
            getattr(self, name).copy_(value)

    def _save_to_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._fold()
        super()._save_to_state_dict(*args, **kwargs)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        super()._load_from_state_dict(state, prefix, *args)
        if f"{prefix}weight" in state and f"{prefix}unfolded.weight" not in state:
            self.init_weights()
            self.block.reset_fusion()


def _attach(backbone: nn.Module, conv: Any, settings: dict[str, Any]) -> nn.Conv2d:
    """Give the backbone its `noise_block`, and return what takes the first convolution's place."""
    on_pixels = settings.get("on") == "pixels"
    channels = conv.in_channels if on_pixels else conv.out_channels
    backbone.noise_block = block = MODELS.build(
        {"type": "NoiseBlock", "in_channels": channels, **settings}
    )
    if not on_pixels:
        return FoldingConv2d(conv, block)
    backbone.register_forward_pre_hook(_noise_input)
    return conv


def _noise_input(backbone: Any, inputs: tuple[Tensor]) -> Tensor:
    return backbone.noise_block(inputs[0])
