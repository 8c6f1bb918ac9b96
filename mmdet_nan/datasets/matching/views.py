"""What the scene search keeps of an image: a grey thumbnail, its live area, and SIFT features."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

THUMBNAIL_AREA = 208**2
MAX_FEATURES = 300
# An overlay is what stays the same across at least this many images of one size.
MIN_FRAMES = 8

_CELLS = np.arange(128).reshape(4, 4, 8)
_MIRRORED = _CELLS[::-1, :, -np.arange(8)]
# Reorderings of a descriptor that give that of the mirrored image, the negative, and both.
VARIANTS = [
    order.ravel() for order in (_CELLS, _MIRRORED, _CELLS[::-1, ::-1], _MIRRORED[::-1, ::-1])
]
NEGATIVES = (2, 3)


@dataclass(frozen=True, slots=True)
class View:
    """An image as the search sees it.

    Attributes:
        grey: uint8 thumbnail, 0 exactly where there is no sonar data.
        points: (N, 2) positions of its features, strongest first.
        descriptors: (N, 128) RootSIFT, as uint8 to save memory.
    """

    grey: np.ndarray
    points: np.ndarray
    descriptors: np.ndarray


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Reduce a BGR image to grey of a fixed area, which also averages much speckle away."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    scale = min(1, (THUMBNAIL_AREA / grey.size) ** 0.5)
    size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)


def overlays(thumbnails: Sequence[np.ndarray]) -> dict[tuple[int, ...], np.ndarray]:
    """Return, by thumbnail shape, the pixels that never change: a fan's mask, a grid, a logo."""
    by_shape = defaultdict(list)
    for grey in thumbnails:
        by_shape[grey.shape].append(grey)
    found = {}
    for shape, frames in by_shape.items():
        if len(frames) >= MIN_FRAMES:
            low, high = np.quantile(frames[:: len(frames) // 64 + 1], [0.05, 0.95], axis=0)
            fixed = high - low < 4
            # If little else is left, these are frames of one still scene.
            if fixed.mean() < 0.7:
                found[shape] = fixed
    return found


def view_of(grey: np.ndarray, overlay: np.ndarray | None) -> View:
    """Find features away from blank margins and overlays, which unrelated images share."""
    dead = _margins(grey) if overlay is None else _margins(grey) | overlay
    live = cv2.erode((~dead).astype(np.uint8), np.ones((5, 5), np.uint8))
    no_features = np.zeros((0, 2), np.float32), np.zeros((0, 128), np.uint8)
    if min(grey.shape) < 24 or not live.any():
        return View(np.zeros_like(grey), *no_features)
    low, high = np.quantile(grey[live > 0], [0.001, 0.999])
    grey = ((grey - low) * 254 / max(high - low, 16) + 1).clip(1, 255).astype(np.uint8)
    filled = np.where(live, grey, local_mean(grey * live, 8)).astype(np.uint8)
    sift = cv2.SIFT.create(MAX_FEATURES, contrastThreshold=0.02)
    keypoints, descriptors = sift.detectAndCompute(filled, live)
    if not keypoints:
        return View(grey * live, *no_features)
    order = np.argsort([-point.response * point.size for point in keypoints])[:MAX_FEATURES]
    roots = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True).clip(min=1))
    points = np.array([point.pt for point in keypoints], np.float32)
    return View(grey * live, points[order], (roots[order] * 512).clip(max=255).astype(np.uint8))


def local_mean(grey: np.ndarray, sigma: float) -> np.ndarray:
    """Blur the live pixels of a thumbnail without letting the dead ones darken them."""
    total, weight = (
        cv2.GaussianBlur(x.astype(np.float32), (0, 0), sigma) for x in (grey, grey > 0)
    )
    return total / weight.clip(min=1e-6)


def _margins(grey: np.ndarray) -> np.ndarray:
    """Return the flat areas that touch the border: padding, or the outside of a fan."""
    kernel = np.ones((3, 3), np.uint8)
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, kernel) <= 1
    _, areas = cv2.connectedComponents(flat.astype(np.uint8), connectivity=4)
    large = np.flatnonzero(np.bincount(areas.ravel().astype(int)) > grey.size / 200)
    on_border = np.concatenate([areas[0], areas[-1], areas[:, 0], areas[:, -1]])
    margins = flat & np.isin(areas, np.intersect1d(on_border, large))
    return cv2.dilate(margins.astype(np.uint8), kernel) > 0
