"""Faster R-CNN from pixels to detections, in operations that ONNX has.

The layers are the model's own. mmdet's code between them branches on the data, which a trace
would freeze at one image's answers, so it is restated here without branches.
"""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models import FasterRCNN, RPNHead, SingleRoIExtractor, StandardRoIHead
from torch import Tensor, nn
from torchvision.ops import nms, roi_align

from mmdet_nan.errors import InputError


class WholeDetector(nn.Module):
    """Takes (H, W, 3) uint8 BGR, and returns boxes in its pixels, labels and scores, best first.

    Args:
        steps: What `preparation` returns.
    """

    def __init__(self, model: nn.Module, steps: list[dict[str, Any]]) -> None:
        super().__init__()
        if unsupported := _unsupported(model, steps):
            raise InputError(f"--onnx covers Faster R-CNN and Resize, but not {unsupported}.")
        self.model: Any = model
        self.resize = next((step for step in steps if step["type"] == "Resize"), None)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pixels = image.permute(2, 0, 1)[None].float()
        original = _size(pixels)
        if self.resize:
            pixels = self._resized(pixels, **self.resize)
        size = _size(pixels)
        features = self.model.extract_feat(self._normalised(pixels))
        boxes, labels, scores = self._detections(features, self._proposals(features, size), size)
        return boxes * (original / size).repeat(2), labels, scores

    def _resized(self, pixels: Tensor, scale: Any, keep_ratio: bool = False, **_: Any) -> Tensor:
        size: Any = scale[::-1]
        if keep_ratio:
            sides = _size(pixels).flip(0).double()
            factor = torch.min(max(scale) / sides.max(), min(scale) / sides.min())
            size = (sides * factor + 0.5).long().unbind()
        return (F.interpolate(pixels, size, mode="bilinear") + 0.5).floor()

    def _normalised(self, pixels: Tensor) -> Tensor:
        how = self.model.data_preprocessor
        if how._channel_conversion:
            pixels = pixels[:, [2, 1, 0]]
        if how._enable_normalize:
            pixels = (pixels - how.mean) / how.std
        step = how.pad_size_divisor
        below, right = ((step - side % step) % step for side in pixels.shape[2:])
        return F.pad(pixels, (0, right, 0, below), value=how.pad_value)

    def _proposals(self, features: tuple[Tensor, ...], size: Tensor) -> Tensor:
        rpn, found = self.model.rpn_head, []
        for level, (logits, deltas) in enumerate(zip(*rpn(features), strict=True)):
            anchors = rpn.prior_generator.single_level_grid_priors(
                logits.shape[2:], level, device="cpu"
            )
            scores = logits.permute(0, 2, 3, 1).flatten().sigmoid()
            best = scores.argsort(descending=True)[: _limit(rpn.test_cfg.get("nms_pre", -1))]
            deltas = deltas.permute(0, 2, 3, 1).reshape(-1, 4)
            boxes = _decode(rpn.bbox_coder, anchors[best], deltas[best], size)
            found.append((boxes, torch.full_like(best, level), scores[best]))
        boxes, levels, scores = map(torch.cat, zip(*found, strict=True))
        large = (boxes[:, 2:] - boxes[:, :2]).amin(1) > rpn.test_cfg.get("min_bbox_size", -1)
        return _suppress(boxes, levels, scores, large, rpn.test_cfg, size)[0]

    def _detections(
        self, features: tuple[Tensor, ...], proposals: Tensor, size: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        head = self.model.roi_head
        rois, pooled = _pool(head.bbox_roi_extractor, features, F.pad(proposals, (1, 0)))
        logits, deltas = head.bbox_head(
            head.shared_head(pooled) if head.with_shared_head else pooled
        )
        scores, classes = logits.softmax(1)[:, :-1], head.bbox_head.num_classes
        if head.bbox_head.reg_class_agnostic:
            deltas = deltas.repeat(1, classes)
        starts = rois[:, 1:].repeat(1, classes).reshape(-1, 4)
        boxes = _decode(head.bbox_head.bbox_coder, starts, deltas.reshape(-1, 4), size)
        labels, scores = torch.arange(classes).expand_as(scores).flatten(), scores.flatten()
        likely = scores > head.test_cfg.score_thr
        return _suppress(boxes, labels, scores, likely, head.test_cfg, size)


def _unsupported(model: Any, steps: list[dict[str, Any]]) -> str | None:
    if type(model) is not FasterRCNN:
        return type(model).__name__
    rpn, head = model.rpn_head, model.roi_head
    for part, kind in ((rpn, RPNHead), (head, StandardRoIHead)):
        if type(part) is not kind:
            return type(part).__name__
    extractor = head.bbox_roi_extractor
    others = {
        type(extractor).__name__: type(extractor) is not SingleRoIExtractor,
        "this RoI layer": getattr(extractor.roi_layers[0], "pool_mode", None) != "avg",
        "this classifier": head.bbox_head.custom_cls_channels or not rpn.use_sigmoid_cls,
        "this NMS": any(
            part.test_cfg.nms.get("type", "nms") != "nms" or part.test_cfg.nms.get("class_agnostic")
            for part in (rpn, head)
        ),
    }
    for step in steps:
        is_resize = step["type"] == "Resize" and step.keys() <= {"type", "scale", "keep_ratio"}
        others[str(dict(step))] = not is_resize and step["type"] != "PackDetInputs"
    return next((name for name, is_other in others.items() if is_other), None)


def _size(pixels: Tensor) -> Tensor:
    """Return (width, height) as a tensor, which the trace keeps variable."""
    return torch._shape_as_tensor(pixels)[[3, 2]].float()


def _limit(count: int) -> int | None:
    return count if count > 0 else None


def _decode(coder: Any, starts: Tensor, deltas: Tensor, size: Tensor) -> Tensor:
    boxes = coder.decode(starts, deltas)
    return boxes.clamp(min=0).minimum(size.repeat(2)) if coder.clip_border else boxes


def _pool(extractor: Any, features: tuple[Tensor, ...], rois: Tensor) -> tuple[Tensor, Tensor]:
    """Return the RoIs, ordered by their level of the pyramid, and their features."""
    levels, found = extractor.map_roi_levels(rois, extractor.num_inputs), []
    for level, (layer, feature) in enumerate(zip(extractor.roi_layers, features, strict=False)):
        own = rois[(levels == level).nonzero()[:, 0]]
        how = layer.output_size, layer.spatial_scale, layer.sampling_ratio, layer.aligned
        found.append((own, roi_align(feature, own, *how)))
    rois, pooled = map(torch.cat, zip(*found, strict=True))
    return rois, pooled


def _suppress(
    boxes: Tensor, groups: Tensor, scores: Tensor, wanted: Tensor, cfg: Any, size: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """NMS of the wanted boxes within each group, by moving the groups apart."""
    index = wanted.nonzero()[:, 0]
    apart = boxes + (groups * (size.max() + 1))[:, None]
    kept = index[nms(apart[index], scores[index], cfg.nms.iou_threshold)]
    kept = kept[: _limit(cfg.max_per_img)]
    return boxes[kept], groups[kept], scores[kept]
