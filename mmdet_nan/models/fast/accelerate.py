"""Gives the parts of one detector their fast forward passes.

No class, function or setting of torch or mmdet is touched, and every weight keeps its name. A part
that is not recognised runs as it is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from mmcv.ops import RoIAlign
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet
from mmdet.models.dense_heads import RPNHead
from mmdet.models.roi_heads import BBoxHead, ResLayer, SingleRoIExtractor
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmdet_nan.models.fast.kernels import can_fold, conv_unit, linear, uses_onednn
from mmdet_nan.models.fast.memory import keep_freed_memory
from mmdet_nan.models.fast.nms import nms_until
from mmdet_nan.models.fast.roi_align import roi_align
from mmdet_nan.models.vgg import VGG16


def accelerate(detector: Any) -> None:
    """Switch a two-stage detector to the fast path, in place."""
    keep_freed_memory()
    detector.to(memory_format=torch.channels_last)
    for module in detector.modules():
        for name, replacement in _replacements(module).items():
            setattr(module, name, partial(replacement, module))


def _replacements(module: Any) -> dict[str, Callable[..., Any]]:
    kind, forward = type(module), type(module).forward
    if _is_plain_block(module):
        return {"forward": _residual_block}
    if kind is ResLayer and all(map(_is_plain_block, next(module.children()))):
        return {"forward": _shared_head}
    if forward is ResNet.forward and not module.deep_stem:
        return {"forward": _resnet}
    if forward is VGG16.forward:
        return {"forward": _vgg}
    if kind is nn.Linear:
        return {"forward": linear}
    if kind is RPNHead and module.num_convs == 1:
        return {"forward_single": _rpn, "_bbox_post_process": _proposals}
    if kind is SingleRoIExtractor and all(
        type(layer) is RoIAlign and layer.pool_mode == "avg" for layer in module.roi_layers
    ):
        return {"forward": _roi_extractor}
    if kind is BBoxHead and module.with_avg_pool:
        return {"forward": _pooled_box_head}
    if hasattr(module, "roi_layers") or hasattr(module, "predict_by_feat"):
        # Any other extractor would round RoIs to bf16, and any other head compute its loss in it.
        if isinstance(module, BBoxHead):
            return {"forward": _float32_outputs}
        return {"forward": _in_float32}
    return {}


def _is_plain_block(module: Any) -> bool:
    if type(module) not in (BasicBlock, Bottleneck):
        return False
    return not (module.with_cp or getattr(module, "with_plugins", False))


def _shared_head(head: ResLayer, x: Tensor) -> Tensor:
    """Run the RoIs as the last axis of one 3-D image.

    A row of a RoI is too short for oneDNN's kernels, and a third of a 3x3 kernel's taps fall on
    its padding. Along the RoI axis rows are long, and taps on the padding are skipped whole.
    """
    layers = next(head.children())
    parts = [part for part in layers.modules() if next(part.parameters(False), None) is not None]
    if not (uses_onednn(x) and all(map(can_fold, parts[::2], parts[1::2]))):
        return layers(x)
    stack = x.permute(2, 3, 0, 1).contiguous().unsqueeze(0).permute(0, 4, 1, 2, 3)
    return _FromStack.apply(layers(stack))


class _FromStack(torch.autograd.Function):
    """(1, C, H, W, R) to (R, C, H, W), with channels last in the result and in its gradient."""

    @staticmethod
    def forward(ctx: Any, stack: Tensor) -> Tensor:
        return stack[0].permute(3, 0, 1, 2).contiguous(memory_format=torch.channels_last)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.permute(1, 2, 3, 0)[None].contiguous(memory_format=torch.channels_last_3d)


def _residual_block(block: Any, x: Tensor) -> Tensor:
    shortcut = x
    if block.downsample is not None:
        *pools, conv, norm = block.downsample
        for pool in pools:
            shortcut = pool(shortcut)
        shortcut = conv_unit(shortcut, conv, norm, relu=False)
    x = conv_unit(x, block.conv1, block.norm1)
    if isinstance(block, BasicBlock):
        return conv_unit(x, block.conv2, block.norm2, residual=shortcut)
    x = conv_unit(x, block.conv2, block.norm2)
    return conv_unit(x, block.conv3, block.norm3, residual=shortcut)


def _resnet(net: Any, x: Tensor) -> tuple[Tensor, ...]:
    x = net.maxpool(conv_unit(x, net.conv1, net.norm1))
    maps = [x := getattr(net, name)(x) for name in net.res_layers]
    return tuple(level for index, level in enumerate(maps) if index in net.out_indices)


def _vgg(net: VGG16, x: Tensor) -> tuple[Tensor]:
    for layer in net.features:
        if isinstance(layer, nn.Conv2d):
            x = conv_unit(x, layer)
        elif isinstance(layer, nn.MaxPool2d):
            x = layer(x)
    return (x,)


def _rpn(head: RPNHead, x: Tensor) -> tuple[Tensor, ...]:
    x = conv_unit(x, head.rpn_conv, sparse_grad=True).float()  # The loss samples a few anchors.
    with torch.autocast(x.device.type, enabled=False):
        return head.rpn_cls(x), head.rpn_reg(x)


def _proposals(head: RPNHead, results: InstanceData, cfg: ConfigDict, **rest: Any) -> InstanceData:
    if (
        results.scores.is_cpu
        and cfg.nms.keys() == {"type", "iou_threshold"}
        and cfg.nms.type == "nms"
    ):
        early = {"type": nms_until, "max_num": cfg.max_per_img, "split_thr": len(results) + 1}
        cfg = ConfigDict(cfg, nms={**cfg.nms, **early})
    return RPNHead._bbox_post_process(head, results, cfg, **rest)


def _roi_extractor(extractor: Any, maps: tuple[Tensor, ...], rois: Tensor, **rest: Any) -> Tensor:
    if rest or not rois.is_cpu:
        return _in_float32(extractor, maps, rois, **rest).to(maps[0].dtype)

    def pool(level: int, own: Tensor) -> Tensor:
        layer = extractor.roi_layers[level]
        how = layer.output_size, layer.spatial_scale, layer.sampling_ratio, layer.aligned
        return roi_align(maps[level], own, *how)

    if len(maps) == 1:
        return pool(0, rois)
    levels, order = extractor.map_roi_levels(rois, len(maps)).clamp_min(0).sort(stable=True)
    pooled = [pool(level, rois[order[levels == level]]) for level in range(len(maps))]
    rows = torch.cat([each.permute(0, 2, 3, 1) for each in pooled])
    return rows.index_select(0, order.argsort()).permute(0, 3, 1, 2)


def _pooled_box_head(head: BBoxHead, x: Tensor) -> Any:
    """Average in the features' type; classify and regress in float32."""
    x = head.avg_pool(x).flatten(1).float()
    with torch.autocast(x.device.type, enabled=False):
        return head.fc_cls(x) if head.with_cls else None, head.fc_reg(x) if head.with_reg else None


def _float32_outputs(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    return _float32(type(module).forward(module, *args, **kwargs))


def _in_float32(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        return type(module).forward(module, *_float32(args), **kwargs)


def _float32(values: Any) -> Any:
    """Convert to float32 and the plain layout, which mmcv's compiled operators assume."""
    if isinstance(values, tuple | list):
        return type(values)(map(_float32, values))
    is_real = isinstance(values, Tensor) and values.is_floating_point()
    return values.float().contiguous() if is_real else values
