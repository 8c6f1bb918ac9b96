"""Looking up, for each image, the few others that are worth aligning with it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from mmdet_nan.datasets.matching.views import VARIANTS, View, local_mean

INDEXED_FEATURES = 200
PARTNERS = 10
DIMENSIONS = 32


def by_features(views: Sequence[View]) -> Iterator[list[tuple[int, int]]]:
    """Yield for each view the others that its features vote for, each with the variant that did.

    This finds crops, flips, rotations and recolourings.
    """
    features = [view.descriptors[:INDEXED_FEATURES] for view in views]
    owners = np.repeat(np.arange(len(views)), [len(f) for f in features])
    index = _Index(np.concatenate(features)) if len(owners) > 1 else None
    for n, own in enumerate(features):
        if index is None or not len(own):
            yield []
            continue
        nearest, distances = index.nearest(np.concatenate([own[:, v] for v in VARIANTS]), 8)
        # A neighbour votes by how much nearer it is than the last, which stands for chance.
        votes = 1 - distances / distances[:, -1:].clip(min=1e-6)
        variants = np.repeat(np.arange(len(VARIANTS)), len(own))[:, None]
        others = owners[nearest] != n
        choices, ballot = np.unique(
            (owners[nearest] * len(VARIANTS) + variants)[others], return_inverse=True
        )
        best = np.argsort(-np.bincount(ballot, votes[others] ** 2))[:PARTNERS]
        yield [divmod(int(choice), len(VARIANTS)) for choice in choices[best]]


def by_layout(views: Sequence[View]) -> list[list[int]]:
    """Return for each view the others whose coarse layout is nearest, and the next in order.

    This finds frames of a video, in which fresh speckle leaves few features to match.
    """
    index = _Index(layouts := np.array([_layout(view.grey) for view in views]))
    nearest, _ = index.nearest(layouts, 3)
    return [
        [m for m in dict.fromkeys([*row, (n + 1) % len(views)]) if m != n]
        for n, row in enumerate(nearest.tolist())
    ]


def _layout(grey: np.ndarray) -> np.ndarray:
    small = cv2.resize(grey, (48, 48), interpolation=cv2.INTER_AREA)
    detail = cv2.resize(local_mean(small, 1.5) - local_mean(small, 6), (16, 16)).ravel()
    return detail / max(np.linalg.norm(detail), 1e-6)


class _Index:
    """Approximate nearest neighbours: a forest of k-d trees over the principal components."""

    def __init__(self, vectors: np.ndarray) -> None:
        sample = vectors[:: len(vectors) // 20_000 + 1].astype(np.float32)
        self._basis = np.linalg.eigh(np.cov(sample.T))[1][:, -DIMENSIONS:].astype(np.float32)
        chunks = np.array_split(vectors, len(vectors) // 100_000 + 1)
        self._points = np.concatenate([chunk @ self._basis for chunk in chunks])
        cv2.setRNGSeed(0)
        self._forest = cv2.flann.Index(self._points, {"algorithm": 1, "trees": 3})

    def nearest(self, vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and squared distances of each vector's neighbours, nearest first."""
        count = min(count, len(self._points))
        return self._forest.knnSearch(vectors @ self._basis, count, params={"checks": 48})
