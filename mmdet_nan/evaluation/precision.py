"""Average precision. Images can be weighted, so a resample of them needs no new matching.

Shapes: I images, C classes, T hits of one class, R rows of weights.
"""

import numpy as np
from scipy.sparse import csr_array

from mmdet_nan.evaluation.matching import Matches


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
