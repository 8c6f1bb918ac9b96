"""Searching a raster in overlapping tiles, and in reduced views for objects that outgrow them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from tqdm import tqdm

from mmdet_nan.datasets.instances import Detections
from mmdet_nan.survey.merging import Sightings, merge
from mmdet_nan.survey.raster import Raster, Size, View, Window

# Neighbours share this much of a side, so an object no larger than that is whole in some tile.
OVERLAP = 1 / 3
MAX_REDUCTION = 8
# A box that ends within this share of a view's side from a seam may go on beyond it.
SEAM_MARGIN = 0.03
SLIVER = OVERLAP / 4
MIN_DATA_SHARE = 0.5

Detect = Callable[[np.ndarray], Detections]


@dataclass(frozen=True)
class Tiling:
    """How rasters are cut up.

    Attributes:
        whole_up_to: A raster with no longer side is one view, as in training and testing.
    """

    tile: Size
    whole_up_to: float

    def is_whole(self, size: Size) -> bool:
        """Whether a raster of this size is searched in one piece."""
        return max(size) <= self.whole_up_to

    def windows(self, size: Size, reduction: float = 1) -> list[Window]:
        """Return evenly spread windows that cover a raster, row by row."""
        if self.is_whole(size):
            return [Window(0, 0, *size)]
        columns, rows = (
            _spans(length, round(side * reduction))
            for length, side in zip(size, self.tile, strict=True)
        )
        return [Window(x0, y0, x1, y1) for (y0, y1), (x0, x1) in product(rows, columns)]

    def reductions(self, size: Size) -> list[float]:
        """Return factors from 1, at most doubling, until a view spans the raster's short way."""
        short, long = sorted(np.divide(size, self.tile))
        last = max(1, min(max(short, 2), long, MAX_REDUCTION))
        return np.geomspace(1, last, math.ceil(math.log2(last)) + 1).tolist()


def search(raster: Raster, detect: Detect, tiling: Tiling) -> Detections:
    """Return a raster's objects in its own pixels, best first."""
    if tiling.is_whole(raster.size):
        view = raster.read(Window(0, 0, *raster.size))
        return _on_data(detect(view.pixels), view)
    return merge(list(_sightings(raster, detect, tiling)))


def _sightings(raster: Raster, detect: Detect, tiling: Tiling) -> Iterator[Sightings]:
    reductions = tiling.reductions(raster.size)
    views = [
        (window, reduction, finer)
        for finer, reduction in zip([0, *reductions], reductions, strict=False)
        for window in tiling.windows(raster.size, reduction)
    ]
    tile = np.array(tiling.tile)
    for window, reduction, finer in tqdm(views, "Searching", unit="tile", delay=1, leave=False):
        view = raster.read(window, reduction)
        if (view.pixels == view.pixels[0, 0, 0]).all():
            continue
        size = np.array(view.valid.shape[::-1])
        # A narrow raster is padded, as stretching it would change the scale.
        right, below = (tile - size).clip(0)
        boxes, labels, scores = detect(np.pad(view.pixels, ((0, below), (0, right), (0, 0))))
        boxes, labels, scores = _on_data(Detections(boxes, labels, scores), view)
        boxes = (boxes.reshape(-1, 2, 2).clip(0, size) * (window.size / size)).reshape(-1, 4)
        boxes += window[:2] * 2
        sides = boxes[:, 2:] - boxes[:, :2]
        # What a finer view is sure to hold whole is left to that view.
        kept = (sides > OVERLAP * finer * tile).any(1) & (sides > 0).all(1)
        is_seam = np.not_equal(window, (0, 0, *raster.size))
        near = np.abs(boxes - window) <= SEAM_MARGIN * np.tile(window.size, 2)
        cut = (near & is_seam).any(1)
        # A sliver along a seam is too little to match up, and the neighbour sees all of it.
        reach = np.abs(np.roll(boxes, 2, axis=1) - window)
        kept &= ~(is_seam & (reach <= SLIVER * np.tile(window.size, 2))).any(1)
        if kept.any():
            windows = np.tile(window, (kept.sum(), 1))
            yield Sightings(boxes[kept], labels[kept], scores[kept], cut[kept], windows)


def _on_data(found: Detections, view: View) -> Detections:
    """Leave out boxes that lie mostly where there is no data."""
    if view.valid.all():
        return found
    corners = np.hstack([np.floor(found.boxes[:, :2]), np.ceil(found.boxes[:, 2:])]).astype(int)
    parts = (view.valid[y0:y1, x0:x1] for x0, y0, x1, y1 in corners.clip(0))
    kept = np.array([part.sum() > MIN_DATA_SHARE * part.size for part in parts], bool)
    return Detections(*(field[kept] for field in found))


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    side = min(side, length)
    steps = math.ceil((length - side) / (side * (1 - OVERLAP)))
    starts = np.linspace(0, length - side, steps + 1).round().astype(int).tolist()
    return [(start, start + side) for start in starts]
