"""From the detections of overlapping views to one box for each object."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from mmdet_nan.datasets.instances import Detections

MIN_SHARED = 0.5
# Of two nested boxes, one with less than this share of the other's area is an object of its own.
MIN_AREA_RATIO = {"same class": 1 / 25, "other class": 1 / 4}
# A box stands in for a piece only if it has at least this share of the piece's score, and the
# piece fills this share of what its view shows of the box.
MIN_SCORE_RATIO, MIN_PIECE_SHARE = 0.5, 0.25


class Sightings(NamedTuple):
    """Detections in a raster's pixels, with what tells how much of the object each one saw.

    Attributes:
        cut: Whether the box reaches a seam, and so may be only a piece.
        windows: (N, 4), the view that each comes from.
    """

    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    cut: np.ndarray
    windows: np.ndarray


def merge(views: Sequence[Sightings]) -> Detections:
    """Drop pieces of objects seen whole, join the others, and keep the best box of each object."""
    if not views:
        return Detections(np.zeros((0, 4)), np.zeros(0, int), np.zeros(0))
    seen = Sightings(*map(np.concatenate, zip(*views, strict=True)))
    whole, pieces = (Sightings(*(f[which] for f in seen)) for which in (~seen.cut, seen.cut))
    needed = ~_seen_whole(pieces, whole)
    joined = _join(Sightings(*(field[needed] for field in pieces)))
    return _best(Detections(*map(np.concatenate, zip(whole[:3], joined, strict=True))))


def _seen_whole(pieces: Sightings, whole: Sightings) -> np.ndarray:
    touching = _finder(whole.boxes)

    def is_covered(box: np.ndarray, score: float, window: np.ndarray) -> bool:
        near = touching(box)
        fills = _area(box) >= MIN_PIECE_SHARE * _area(_common(whole.boxes[near], window))
        inside = _area(_common(box, whole.boxes[near])) >= MIN_SHARED * _area(box)
        return bool((inside & fills & (whole.scores[near] >= MIN_SCORE_RATIO * score)).any())

    return np.fromiter(map(is_covered, pieces.boxes, pieces.scores, pieces.windows), bool)


def _join(pieces: Sightings) -> Detections:
    """Pieces from two views belong together if they agree about the ground that both views saw."""
    boxes, labels, scores, _, windows = pieces
    touching, objects = _finder(boxes), DisjointSet(range(len(boxes)))
    for index, box in enumerate(boxes):
        near = touching(box)
        own, other = _common(box, windows[near]), _common(boxes[near], windows[index])
        shared = _area(_common(own, other))
        agree = shared > MIN_SHARED * (_area(own) + _area(other) - shared)
        alike = (MIN_SCORE_RATIO * scores[index] <= scores[near]) & (scores[near] <= scores[index])
        for neighbour in near[agree & alike & (windows[near] != windows[index]).any(1)]:
            objects.merge(index, neighbour)
    groups = [np.array(sorted(group)) for group in objects.subsets()]
    best = np.array([group[scores[group].argmax()] for group in groups], int)
    unions = [[*boxes[group, :2].min(0), *boxes[group, 2:].max(0)] for group in groups]
    return Detections(np.reshape(unions, (-1, 4)), labels[best], scores[best])


def _best(found: Detections) -> Detections:
    """Non-maximum suppression, by the share of the smaller box and across classes."""
    boxes, labels, scores = found
    touching, areas = _finder(boxes), _area(boxes)
    kept, is_open = [], np.ones(len(boxes), bool)
    for index in np.lexsort((-areas, -scores)):
        if is_open[index]:
            kept.append(index)
            near = touching(boxes[index])
            small, large = (f(areas[near], areas[index]) for f in (np.minimum, np.maximum))
            nested = _area(_common(boxes[index], boxes[near])) >= MIN_SHARED * small
            ratio = np.where(labels[near] == labels[index], *MIN_AREA_RATIO.values())
            is_open[near[nested & (small >= ratio * large)]] = False
    return Detections(*(field[kept] for field in found))


def _finder(boxes: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a look-up of the boxes that touch a box. Comparing all pairs would not scale."""
    tree = shapely.STRtree(shapely.box(*boxes.T))
    return lambda box: tree.query(shapely.box(*box))


def _common(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    corners = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    return np.concatenate(corners, -1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)
