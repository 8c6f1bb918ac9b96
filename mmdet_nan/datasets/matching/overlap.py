"""Deciding whether two images show the same ground: align them, then compare their detail."""

from typing import NamedTuple

import cv2
import numpy as np

from mmdet_nan.datasets.matching.views import NEGATIVES, VARIANTS, View, local_mean

# The least correlation of aligned detail that counts, alone and with many matching features.
CORRELATION = 0.4
CORRELATION_WITH_FEATURES = 0.25
MANY_FEATURES = 7
MIN_SPREAD = 0.17
MIN_OVERLAP_PIXELS = 1000


class Agreement(NamedTuple):
    """How well the detail of two aligned images correlates.

    Attributes:
        overall: Over the whole overlap, where a bright object weighs most.
        spread: The median over small windows, times the share of the smaller image that overlaps.
            It stays low for two tyres, or two aircraft of one type, that lie on different ground.
    """

    overall: float = 0
    spread: float = 0


def same_after_warp(a: View, b: View, variant: int) -> bool:
    """Tell whether an affine map, fitted to matching features, lays one image on the other."""
    matches = _matches(a, b, variant)
    if len(matches) < 4:
        return False
    source, target = matches[:, :2].copy(), matches[:, 2:].copy()
    warp, inliers = cv2.estimateAffine2D(source, target, ransacReprojThreshold=2.5, maxIters=500)
    if warp is None or inliers.sum() < 4 or not np.isfinite(warp).all():
        return False
    most, least = np.linalg.svd(warp[:, :2], compute_uv=False)
    if not (least > 0.2 and most < min(5, 2.5 * least)):
        return False
    needed = CORRELATION_WITH_FEATURES if inliers.sum() >= MANY_FEATURES else CORRELATION
    overall, spread = _agreement(a.grey, b.grey, warp, -1 if variant in NEGATIVES else 1)
    return overall > needed and spread > MIN_SPREAD


def same_after_shift(a: View, b: View) -> bool:
    """Tell whether two frames of one size differ by little more than a shift and their speckle."""
    if a.grey.shape != b.grey.shape or np.count_nonzero(a.grey) < MIN_OVERLAP_PIXELS:
        return False
    first, second = _detail(a.grey), _detail(b.grey)
    reach = min(first.shape) // 8
    padded = np.pad(second, reach)
    *_, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(padded, first, cv2.TM_CCORR))
    shift = np.array([[1, 0, x - reach], [0, 1, y - reach]], np.float64)
    return _agreement(a.grey, b.grey, shift).overall > CORRELATION


def _matches(a: View, b: View, variant: int) -> np.ndarray:
    """Return (N, 4) positions in a and b of features that are clearly each other's nearest."""
    if min(len(a.points), len(b.points)) < 2:
        return np.zeros((0, 4))
    x, y = a.descriptors[:, VARIANTS[variant]].astype(np.float32), b.descriptors.astype(np.float32)
    distances = (x * x).sum(axis=1)[:, None] + (y * y).sum(axis=1) - 2 * x @ y.T
    nearest = distances.argmin(axis=1)
    first, second = np.partition(distances, 1, axis=1)[:, :2].T
    clear = (first < 0.8 * second) & (distances.argmin(axis=0)[nearest] == np.arange(len(x)))
    return np.unique(np.hstack([a.points[clear], b.points[nearest[clear]]]), axis=0)


def _agreement(a: np.ndarray, b: np.ndarray, warp: np.ndarray, sign: int = 1) -> Agreement:
    """Compare two thumbnails where both are live, at the coarser one's scale."""
    if (growth := abs(np.linalg.det(warp[:, :2]))) > 1:
        a, b, warp, growth = b, a, cv2.invertAffineTransform(warp), 1 / growth
    size = b.shape[::-1]
    both = cv2.warpAffine(a, warp, size, flags=cv2.INTER_NEAREST).astype(bool) & b.astype(bool)
    both = cv2.erode(both.astype(np.uint8), np.ones((3, 3), np.uint8))
    if both.sum() < MIN_OVERLAP_PIXELS:
        return Agreement()
    x, y = _detail(cv2.warpAffine(a, warp, size) * both), sign * _detail(b * both)
    xy, xx, yy = (cv2.blur(product, (21, 21))[both > 0] for product in (x * y, x * x, y * y))
    share = both.sum() / min(np.count_nonzero(a) * growth, np.count_nonzero(b))
    return Agreement(
        overall=float((x * y).sum() / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-6)),
        spread=float(np.median(xy / np.sqrt((xx * yy).clip(min=1e-6))) * share),
    )


def _detail(grey: np.ndarray) -> np.ndarray:
    """Keep structure of a few pixels, compressed so that one bright edge cannot decide alone."""
    band = (local_mean(grey, 1) - local_mean(grey, 3)) * (grey > 0)
    return np.sign(band) * np.sqrt(np.abs(band))
