"""Intervals from resampling scenes, since the images of one scene are not independent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000


class Estimate(NamedTuple):
    """A figure and its 95% percentile interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Estimate":
        """Take the figure on the real set from `values[0]`, and its resamples from the rest."""
        resamples = values[1:][np.isfinite(values[1:])]
        low, high = np.percentile(resamples, [2.5, 97.5]) if len(resamples) else (np.nan, np.nan)
        return cls(float(values[0]), float(low), float(high))

    def __str__(self) -> str:
        interval = "" if np.isnan(self.low) else f" ({self.low:.1f} to {self.high:.1f})"
        return "-" if np.isnan(self.value) else f"{self.value:.1f}{interval}"


def scene_classes(scenes: Sequence[str], objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's scene number (I,), and whether each scene shows each class (S, C)."""
    names, numbers = np.unique(scenes, return_inverse=True)
    shows = np.zeros((len(names), objects.shape[1]), bool)
    np.logical_or.at(shows, numbers, objects > 0)
    return numbers, shows


def scene_weights(scenes: Sequence[str], objects: np.ndarray, seed: int) -> np.ndarray:
    """Draw how often each image counts in each resample, (R, I); none if none could differ.

    Scenes are drawn with replacement among those that have the same rarest class. Otherwise a
    rare class would drop out of some resamples, and their mAP would be a mean of other things.

    Args:
        objects: (I, C) the number of objects. Neither the order of the images nor that of the
            classes changes what a scene draws, so models tested on the same scenes are paired.
    """
    numbers, shows = scene_classes(scenes, objects)
    by_rarity = sorted(shows.T, key=lambda column: (column.sum(), column.tobytes()))
    strata = np.argmax([*by_rarity, np.ones(len(shows))], axis=0)
    if np.bincount(strata).max() < 2:
        return np.empty((0, len(scenes)))
    rng, weights = np.random.default_rng(seed), np.empty((RESAMPLES, len(shows)))
    for stratum, count in zip(*np.unique(strata, return_counts=True), strict=True):
        weights[:, strata == stratum] = rng.multinomial(count, [1 / count] * count, RESAMPLES)
    return weights[:, numbers]
