"""Average precision by the PASCAL VOC rules, in continuous coordinates.

Detections are matched to objects once. A resample of the images is then only a row of weights.

Shapes: I images, C classes, D detections, T hits of one class, R rows of weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from mmdet.evaluation import bbox_overlaps
from scipy.sparse import csr_array

IOU_THRESHOLD = 0.5


class Objects(NamedTuple):
    """The labelled objects of one image. A difficult one need not be found, and may be."""

    boxes: np.ndarray
    labels: np.ndarray
    difficult: np.ndarray


class Detections(NamedTuple):
    """A detector's output for one image. Boxes are (xmin, ymin, xmax, ymax) rows."""

    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray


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


def precision_recall(
    matches: Matches, label: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return one class's interpolated precision and its recall at each hit, both (R, T).

    Args:
        weights: (R, I) how many times each image counts. By default one row of ones.
    """
    weights = _or_ones(weights, matches)
    chosen = matches.labels == label
    images, hits = matches.images[chosen], matches.hits[chosen]
    next_hit = np.cumsum(hits) - hits
    shape = hits.sum() + 1, weights.shape[1]
    between_hits = csr_array((np.ones(len(hits)), (next_hit, images)), shape=shape)
    seen = (between_hits @ weights.T)[:-1].T.cumsum(1)
    found = weights[:, images[hits]].cumsum(1)
    precision = np.maximum.accumulate((found / np.maximum(seen, 1))[:, ::-1], axis=1)[:, ::-1]
    return precision, found / np.maximum(weights @ matches.objects[:, [label]], 1)


def average_precision(
    matches: Matches, weights: np.ndarray | None = None, eleven_points: bool = False
) -> np.ndarray:
    """Return AP in percent, (R, C). It is NaN for a class without objects.

    Args:
        weights: (R, I) how many times each image counts. By default one row of ones.
        eleven_points: Average the precision at recall 0, 0.1, ..., 1, as VOC 2007 did,
            instead of taking the area under the curve.
    """
    objects = _or_ones(weights, matches) @ matches.objects
    values = np.empty(objects.shape)
    for label in range(objects.shape[1]):
        precision, recall = precision_recall(matches, label, weights)
        if eleven_points:  # i / 10 equals a recall of 3 / 10 exactly; i * 0.1 does not.
            points = [precision.max(1, where=recall >= i / 10, initial=0) for i in range(11)]
            values[:, label] = np.mean(points, axis=0)
        else:
            values[:, label] = (precision * np.diff(recall, prepend=0)).sum(1)
    return np.where(objects > 0, 100 * values, np.nan)


def class_mean(values: np.ndarray) -> np.ndarray:
    """Average (..., C) over the classes that have objects; NaN where none has."""
    return np.ma.filled(np.ma.masked_invalid(values).mean(-1), np.nan)


def _or_ones(weights: np.ndarray | None, matches: Matches) -> np.ndarray:
    return np.ones((1, len(matches.objects))) if weights is None else weights
