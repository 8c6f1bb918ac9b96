"""ConvNeXt (Liu et al., 2022), which mmdet lacks. This file needs nothing else of ours."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from mmcv.cnn.bricks import DropPath
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

_EPS = 1e-6


@MODELS.register_module()
class ConvNeXt(BaseModule):
    """Returns normalised maps at strides 8, 16 and 32. Weights have timm's names.

    Args:
        depths: Blocks in each stage. The defaults are ConvNeXt-T's.
        widths: Channels in each stage.
        frozen_stages: How many stages are not trained. From 0 on, nor are the stem and the 7x7
            kernels, whose gradients would take a CPU a quarter of each step.
        drop_path: The odds that training skips the last block. They rise from 0 at the first.
    """

    def __init__(
        self,
        depths: Sequence[int] = (3, 3, 9, 3),
        widths: Sequence[int] = (96, 192, 384, 768),
        frozen_stages: int = -1,
        drop_path: float = 0.0,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        scratch = {"type": "TruncNormal", "layer": ["Conv2d", "Linear"], "std": 0.02}
        super().__init__(init_cfg or scratch)
        self.stem = nn.Sequential(nn.Conv2d(3, widths[0], 4, 4), _ChannelNorm(widths[0], _EPS))
        self.stages = nn.ModuleList()
        odds = torch.linspace(0, drop_path, sum(depths)).split(list(depths))
        for index, width in enumerate(widths):
            parts: OrderedDict[str, nn.Module] = OrderedDict()
            if index:
                before = widths[index - 1]
                halving = _ChannelNorm(before, _EPS), nn.Conv2d(before, width, 2, 2)
                parts["downsample"] = nn.Sequential(*halving)
            parts["blocks"] = nn.Sequential(*(_Block(width, p) for p in odds[index].tolist()))
            self.stages.append(nn.Sequential(parts))
        for part in [self.stem, *self.stages][: frozen_stages + 1]:
            part.requires_grad_(False)
        for block in self.modules():
            if isinstance(block, _Block) and frozen_stages >= 0:
                block.conv_dw.requires_grad_(False)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        x = self.stem(x)
        maps = [x := stage(x) for stage in self.stages]
        return tuple(_normalised(level) for level in maps[1:])


class _Block(nn.Module):
    def __init__(self, width: int, drop_path: float) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, _EPS)
        fc1, fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.mlp = nn.Sequential(OrderedDict(fc1=fc1, act=nn.GELU(), fc2=fc2))
        self.gamma = nn.Parameter(torch.full((width,), 1e-6))
        self.drop_path = DropPath(drop_path)

    def forward(self, x: Tensor) -> Tensor:
        change = self.mlp(self.norm(self.conv_dw(x).permute(0, 2, 3, 1)))
        return x + self.drop_path(change * self.gamma).permute(0, 3, 1, 2)


class _ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _normalised(x: Tensor) -> Tensor:
    """The stages' outputs differ in scale by orders of magnitude, which a new neck cannot take."""
    channels = (int(x.shape[1]),)
    return nn.functional.layer_norm(x.permute(0, 2, 3, 1), channels, eps=_EPS).permute(0, 3, 1, 2)
