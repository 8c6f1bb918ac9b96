"""Matching detections to objects by the PASCAL VOC rules, in continuous coordinates.

Shapes: I images, C classes, D detections.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mmdet.evaluation import bbox_overlaps

from mmdet_nan.datasets.instances import Detections, Objects

IOU_THRESHOLD = 0.5


@dataclass(frozen=True)
class Matches:
    """The detections of a set of images, best first, without those on difficult objects.

    Attributes:
        images: (D,) the image of each detection.
        labels: (D,) its class.
        hits: (D,) whether it is the best detection of an object of its class.
        own_iou: (D,) its largest overlap with an object of its class.
        other_iou: (D,) its largest overlap with an object of another class.
        objects: (I, C) how many objects there are to find.
    """

    images: np.ndarray
    labels: np.ndarray
    hits: np.ndarray
    own_iou: np.ndarray
    other_iou: np.ndarray
    objects: np.ndarray


def match(images: Sequence[tuple[Objects, Detections]], classes: int) -> Matches:
    """Give each detection to the object of its class that it overlaps most."""
    columns = zip(*(_match_image(i, *image) for i, image in enumerate(images)), strict=True)
    scores, *fields = map(np.concatenate, columns)
    order = np.argsort(-scores, kind="stable")
    index, labels, hits, own_iou, other_iou = (field[order] for field in fields)
    objects = [np.bincount(o.labels[~o.difficult], minlength=classes) for o, _ in images]
    return Matches(index, labels, hits, own_iou, other_iou, np.array(objects))


def _match_image(index: int, objects: Objects, detections: Detections) -> list[np.ndarray]:
    order = np.argsort(-detections.scores, kind="stable")
    boxes, labels, scores = (field[order] for field in detections)
    iou = bbox_overlaps(boxes, objects.boxes)
    same = labels[:, None] == objects.labels
    own = np.pad(iou * same, ((0, 0), (0, 1)))  # The extra column serves images without objects.
    nearest, own_iou = own.argmax(1), own.max(1)
    close = own_iou >= IOU_THRESHOLD
    hits = np.zeros_like(close)
    hits[np.flatnonzero(close)[np.unique(nearest[close], return_index=True)[1]]] = True
    counted = ~(close & np.append(objects.difficult, False)[nearest])
    other_iou = (iou * ~same).max(1, initial=0)
    fields = scores, np.full(len(scores), index), labels, hits, own_iou, other_iou
    return [field[counted] for field in fields]
