"""Stand-ins for mmcv's compiled operators.

mmcv-lite has no `mmcv._ext`, without which `mmdet.models` cannot be imported. Where it is absent,
this module takes its place: NMS and RoIAlign run on torchvision, and every other operator fails
by name when it is called. The signatures are those of the compiled extension.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from torch import Tensor

_AVERAGE_POOLING = 1


def supply_missing_operators(mmcv: ModuleType) -> None:
    """Give mmcv the stand-ins, unless it has compiled operators."""
    name = f"{mmcv.__name__}._ext"
    if find_spec(name) is None:
        extension = ModuleType(name)
        vars(extension).update(
            __spec__=ModuleSpec(name, None),
            __getattr__=_unavailable,
            nms=nms,
            roi_align_forward=roi_align_forward,
            roi_align_backward=roi_align_backward,
        )
        sys.modules[name] = vars(mmcv)["_ext"] = extension


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    """Return the indices of the boxes kept, best first."""
    import torchvision

    grown = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(grown, scores.float(), iou_threshold)


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    *_argmax: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    """Write the pooled features into `output`."""
    import torchvision

    if pool_mode != _AVERAGE_POOLING:
        _unavailable("roi_align with pool_mode='max'")()
    size = (aligned_height, aligned_width)
    output.copy_(
        torchvision.ops.roi_align(features, rois, size, spatial_scale, sampling_ratio, aligned)
    )


def roi_align_backward(
    grad_output: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, grad: Tensor, **how: Any
) -> None:
    """Write the features' gradient into `grad`."""
    import torch

    # RoIAlign is linear, so its gradient is the same at any input.
    with torch.enable_grad():
        features, output = torch.zeros_like(grad, requires_grad=True), torch.empty_like(grad_output)
        roi_align_forward(features, rois, output, **how)
    grad.copy_(torch.autograd.grad(output, features, grad_output)[0])


def _unavailable(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"The operator {name} needs compiled mmcv, and this environment has mmcv-lite. "
            "Replace mmcv-lite with mmcv 2.1, or use a model without that operator."
        )

    return refuse
