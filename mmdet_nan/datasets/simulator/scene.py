"""One simulated side-scan image. Rows are pings; range grows to the left or to the right.

A scene is a map of heights and a map of reflectivities. Highlights and shadows are not painted:
both follow from what a sonar above and beside the scene can see. Lengths are in pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from mmdet_nan.datasets.simulator.targets import TARGETS
from mmdet_nan.noise.fields import normal_field, rayleigh_field

OBJECT_COUNT_ODDS = (0.08, 0.42, 0.35, 0.15)
_SUBPIXEL_BITS = 4
_AMBER = (np.linspace(0, 1, 256)[:, None, None] ** (2.6, 1.25, 0.75) * 255).astype(np.uint8)


class Scene(NamedTuple):
    """A BGR image, and the class and box of each object. A box leaves the shadow out."""

    image: np.ndarray
    names: list[str]
    boxes: np.ndarray


def render(size: int, rng: Generator) -> Scene:
    """Draw a scene of `size` by `size` pixels with up to three objects."""
    height, reflectivity = _seabed(size, rng)
    _scatter_rocks(height, reflectivity, rng)
    names, boxes = _place_targets(height, reflectivity, rng)
    altitude, near = size * rng.uniform(0.4, 0.6), size * rng.uniform(0.4, 1.0)
    echo = insonify(height, altitude, near) * reflectivity
    echo = cv2.GaussianBlur(echo, (0, 0), size / 400) + 0.06
    ping_gain = 1 + 0.04 * rng.standard_normal((size, 1), np.float32)
    range_gain = np.linspace(1, rng.uniform(0.7, 1.1), size, dtype=np.float32)
    reverberation = 1 + rng.uniform(0.3, 0.6) * (rayleigh_field((size, size), 0.6, rng) - 1)
    echo *= ping_gain * range_gain * reverberation * rng.uniform(0.28, 0.42)
    image = cv2.applyColorMap((255 * np.tanh(echo)).astype(np.uint8), _AMBER)
    if rng.random() < 0.5:  # The port side.
        image, boxes[:, [0, 2]] = cv2.flip(image, 1), size - boxes[:, [2, 0]]
    return Scene(image, names, boxes)


def insonify(height: np.ndarray, altitude: float, near: float) -> np.ndarray:
    """Return the echo of (H, W) relief: 1 for flat seabed, more facing the sonar, 0 in shadow.

    Args:
        altitude: Of the sonar above the seabed.
        near: The ground range of column 0. An object of height h at range r shades the seabed
            as far as r * altitude / (altitude - h).
    """
    ground_range = near + np.arange(height.shape[1], dtype=np.float32)
    depression = (altitude - height) / ground_range
    lit = depression <= np.minimum.accumulate(depression, axis=1)
    slope = np.gradient(height, axis=1)
    return lit * np.clip(1 + slope / depression, 0.3, 2.2)


def _seabed(size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Patches of mud and sand, low dunes, and in some scenes a field of ripples."""

    def field(grain: float) -> np.ndarray:
        return normal_field((size, size), grain * size, rng)

    sediment = np.tanh(2 * field(rng.uniform(0.06, 0.2)))
    reflectivity = np.exp(rng.uniform(0.05, 0.3) * sediment + rng.uniform(0, 0.12) * field(0.012))
    height = size * rng.uniform(0, 0.004) * field(0.04)
    if rng.random() < 0.5:
        wavelength, heading = size * rng.uniform(0.03, 0.06), rng.uniform(-1, 1)
        y, x = np.indices((size, size), np.float32) * (2 * np.pi / wavelength)
        phase = x * np.float32(np.cos(heading)) + y * np.float32(np.sin(heading)) + 2 * field(0.06)
        height += wavelength * rng.uniform(0.01, 0.025) * (1 + sediment) * np.sin(phase)
    return height, reflectivity


def _scatter_rocks(height: np.ndarray, reflectivity: np.ndarray, rng: Generator) -> None:
    size = len(height)
    for _ in range(rng.geometric(0.12) - 1):
        radius = size * min(0.004 + rng.exponential(0.007), 0.035)
        angles = np.linspace(0, 2 * np.pi, 7, endpoint=False)
        outline = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.5, 1.3, (7, 1)) * radius
        outline += rng.uniform(0, size, 2)
        _fill(height, outline, radius * rng.uniform(0.5, 1.1))
        _fill(reflectivity, outline, rng.uniform(1.2, 2.4))


def _place_targets(
    height: np.ndarray, reflectivity: np.ndarray, rng: Generator
) -> tuple[list[str], np.ndarray]:
    """Lay objects wholly inside the image and clear of each other's shadows."""
    size = len(height)
    names, boxes, taken = [], [], np.empty((0, 4))
    for name in rng.choice(list(TARGETS), rng.choice(4, p=OBJECT_COUNT_ODDS)).tolist():
        length, heading = size * rng.uniform(*TARGETS[name].lengths), rng.uniform(0, 2 * np.pi)
        cos, sin = length * np.cos(heading), length * np.sin(heading)
        parts = [(p @ [[cos, sin], [-sin, cos]], h * length) for p, h in TARGETS[name].parts(rng)]
        points = np.vstack([outline for outline, _ in parts])
        low, high = points.min(0), points.max(0)
        for centre in rng.uniform(1 - low, size - 2 - high, (20, 2)):
            area = np.r_[centre + low, centre + high + (0.3 * length, 0)]
            if not ((area[:2] < taken[:, 2:]) & (area[2:] > taken[:, :2])).all(1).any():
                break
        else:
            continue
        brightness = rng.uniform(2.2, 3.6)
        for outline, top in parts:
            _fill(height, outline + centre, top)
            _fill(reflectivity, outline + centre, brightness * rng.uniform(0.8, 1.2))
        names.append(name)
        boxes.append(np.r_[centre + low, centre + high + 1].round())
        taken = np.vstack([taken, area])
    return names, np.reshape(boxes, (-1, 4))


def _fill(canvas: np.ndarray, outline: np.ndarray, value: float) -> None:
    points = np.rint(outline * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [points], (float(value),), shift=_SUBPIXEL_BITS)
