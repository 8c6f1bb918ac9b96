"""Non-maximum suppression that stops once it has enough boxes."""

import torch
from mmcv.ops import nms
from torch import Tensor

_BLOCK = 384


def nms_until(
    boxes: Tensor, scores: Tensor, iou_threshold: float, max_num: int
) -> tuple[Tensor, Tensor]:
    """Return what mmcv's `nms` returns: the first `max_num` boxes with scores, and their indices.

    Boxes are taken a block at a time, best first. A block is first thinned against all that is
    kept, in vectorised form, so the quadratic scalar loop only ever sees one block.
    """
    kept = torch.zeros(0, dtype=torch.long)
    for block in scores.argsort(descending=True, stable=True).split(_BLOCK):
        if len(kept):
            block = block[~(_best_overlap(boxes[block], boxes[kept]) > iou_threshold)]
        if len(block):
            kept = torch.cat([kept, block[nms(boxes[block], scores[block], iou_threshold)[1]]])
        if len(kept) >= max_num:
            break
    kept = kept[:max_num]
    return torch.cat([boxes[kept], scores[kept, None]], 1), kept


def _best_overlap(boxes: Tensor, others: Tensor) -> Tensor:
    """Return each box's largest IoU. Unlike `box_iou`, it works on contiguous rows, in place."""
    x1, y1, x2, y2 = boxes.T.contiguous()[..., None]
    u1, v1, u2, v2 = others.T.contiguous()
    shared = torch.minimum(x2, u2).sub_(torch.maximum(x1, u1)).clamp_min_(0)
    shared *= torch.minimum(y2, v2).sub_(torch.maximum(y1, v1)).clamp_min_(0)
    union = ((x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1)).sub_(shared)
    return shared.div_(union.clamp_min_(1e-30)).amax(1)
