"""The three classes as relief: polygons with a height, in units of the object's length.

An object points along x and is centred on the origin. Later parts cover earlier ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

Part = tuple[np.ndarray, float]


class Target(NamedTuple):
    """How to build one class, and its least and greatest length as a share of the image's side."""

    parts: Callable[[Generator], list[Part]]
    lengths: tuple[float, float]


def _aircraft(rng: Generator) -> list[Part]:
    span, sweep = rng.uniform(0.42, 0.55), rng.uniform(0, 0.22)
    wings = _mirrored((0.22, 0), (0.12 - sweep, span), (0.03 - sweep, span), (-0.04, 0))
    tail = _mirrored((-0.33, 0), (-0.44, 0.19), (-0.5, 0.19), (-0.47, 0))
    fuselage = _mirrored((0.5, 0.01), (0.38, 0.06), (-0.1, 0.06), (-0.5, 0.02))
    engines = [(_bar((0.04, y), (0.25, y), 0.05), 0.08) for y in (-0.19, 0.19)]
    fin = _bar((-0.5, 0), (-0.38, 0), 0.02)
    return [(wings, 0.06), (tail, 0.06), *engines * rng.integers(2), (fuselage, 0.11), (fin, 0.16)]


def _human(rng: Generator) -> list[Part]:
    limbs = []
    for side in (-1, 1):
        hand, foot = rng.uniform((-0.08, 0.18), (0.3, 0.36)), rng.uniform(0.06, 0.22)
        limbs.append((_bar((0.27, side * 0.09), (hand[0], side * hand[1]), 0.07), 0.08))
        limbs.append((_bar((0, side * 0.05), (-0.5, side * foot), 0.09), 0.1))
    head = _mirrored((0.52, 0.03), (0.47, 0.07), (0.39, 0.07), (0.3, 0.02))
    return [*limbs, (_bar((-0.05, 0), (0.3, 0), 0.22), 0.16), (head, 0.15)]


def _ship(rng: Generator) -> list[Part]:
    beam, deck = rng.uniform(0.1, 0.15), rng.uniform(0.06, 0.09)
    hull = _mirrored((0.5, 0), (0.38, 0.6 * beam), (0.2, beam), (-0.4, beam), (-0.5, 0.65 * beam))
    hatches = np.linspace(-0.38, 0.22, rng.integers(4, 8))
    holds = [(_bar((x, -0.65 * beam), (x, 0.65 * beam), 0.04), 0.5 * deck) for x in hatches]
    house, mast = rng.uniform(-0.38, -0.05), rng.uniform(0.1, 0.35)
    bridge = _bar((house, 0), (house + 0.16, 0), 1.2 * beam)
    return [(hull, deck), *holds, (bridge, 1.6 * deck), (_bar((mast, 0), (0.37, 0), 0.02), 0.11)]


def _mirrored(*outline: tuple[float, float]) -> np.ndarray:
    half = np.array(outline)
    return np.vstack([half, half[::-1] * (1, -1)])


def _bar(start: tuple[float, float], end: tuple[float, float], width: float) -> np.ndarray:
    along = np.subtract(end, start)
    across = along[::-1] * (1, -1) * width / 2 / np.linalg.norm(along)
    return np.array([start + across, end + across, end - across, start - across])


TARGETS = {
    "aircraft": Target(_aircraft, (0.24, 0.42)),
    "human": Target(_human, (0.15, 0.24)),
    "ship": Target(_ship, (0.3, 0.55)),
}
