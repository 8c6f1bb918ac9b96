"""What real side-scan images suffer, each at five severities.

Images are (H, W, C) float32 in which rows are pings. Lengths are shares of the image's side, so
that a severity means the same at any input size.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from mmdet_nan.noise.fields import k_field, normal_field, rayleigh_field

SEVERITIES = (1, 2, 3, 4, 5)

_DEPTH = (0.2, 0.4, 0.6, 0.8, 1.0)
_K_ORDER = (8, 4, 2, 1, 0.5)
_DROPPED_SHARE = (0.05, 0.1, 0.2, 0.3, 0.4)
_GAIN_DB = (3, 6, 9, 12, 15)
_JITTER = (0.002, 0.004, 0.007, 0.011, 0.016)
_GRAIN = 0.004


def rayleigh_speckle(image: np.ndarray, severity: int, rng: Generator) -> np.ndarray:
    """Multiply by correlated Rayleigh amplitudes. Severity 5 is fully developed speckle."""
    field = rayleigh_field(image.shape, _GRAIN * min(image.shape[:2]), rng)
    return _modulate(image, field, severity)


def k_clutter(image: np.ndarray, severity: int, rng: Generator) -> np.ndarray:
    """Multiply by K-distributed amplitudes, whose bright patches look like small objects."""
    grain = _GRAIN * min(image.shape[:2])
    field = k_field(image.shape, _K_ORDER[severity - 1], grain, 4 * grain, rng)
    return _modulate(image, field, severity)


def dropped_pings(image: np.ndarray, severity: int, rng: Generator) -> np.ndarray:
    """Black out a share of the rows, in short bursts."""
    rows = len(image)
    order = _profile(rows, _GRAIN, rng).argsort()
    kept = np.ones((rows, 1, 1), np.float32)
    kept[order[: round(_DROPPED_SHARE[severity - 1] * rows)]] = 0
    return image * kept


def range_gain_error(image: np.ndarray, severity: int, rng: Generator) -> np.ndarray:
    """Apply a gain that wanders with range, between too little and as much too much."""
    curve = cv2.normalize(_profile(image.shape[1], 0.15, rng), np.empty(0), -1, 1, cv2.NORM_MINMAX)
    return image * 10 ** (curve.reshape(-1, 1) * _GAIN_DB[severity - 1] / 20)


class Jitter(NamedTuple):
    """An unsteady towfish: where each row of the new image comes from, in pixels.

    Attributes:
        rows: (H,) the old row that it shows. Never decreasing, so pings keep their order.
        shifts: (H,) how far it moves to the right.
        blur: The standard deviation of the blur along the track.
    """

    rows: np.ndarray
    shifts: np.ndarray
    blur: float

    @classmethod
    def draw(cls, shape: tuple[int, ...], severity: int, rng: Generator) -> "Jitter":
        """Draw surge along the track and sway across it, for an image of this shape."""
        (height, width), size = shape[:2], _JITTER[severity - 1]
        rows = np.arange(height, dtype=np.float32) + size * height * _profile(height, 0.04, rng)
        shifts = size * width * _profile(height, 0.015, rng)
        return cls(np.maximum.accumulate(rows), shifts, size * height / 2)

    def move_image(self, image: np.ndarray) -> np.ndarray:
        """Return the displaced and blurred image."""
        x = np.arange(image.shape[1], dtype=np.float32) - self.shifts[:, None]
        y = np.repeat(self.rows[:, None], image.shape[1], axis=1)
        moved = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return gaussian_filter1d(moved.reshape(image.shape), self.blur, axis=0)

    def move_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Return the (N, 4) boxes that enclose the displaced `boxes`, not yet clipped."""
        centres = np.arange(len(self.rows)) + 0.5
        moved = boxes.astype(np.float32)
        sources = np.r_[self.rows[0] - 0.5, self.rows + 0.5, self.rows[-1] + 1.5]
        moved[:, 1::2] = np.interp(boxes[:, 1::2], sources, np.r_[-0.5, centres, centres[-1] + 1])
        for box in moved:
            shifts = np.interp(np.r_[np.arange(box[1], box[3]), box[3]], centres, self.shifts)
            box[0::2] += shifts.min(), shifts.max()
        return moved


def _modulate(image: np.ndarray, field: np.ndarray, severity: int) -> np.ndarray:
    return image * (1 + _DEPTH[severity - 1] * (field[..., None] - 1))


def _profile(length: int, grain: float, rng: Generator) -> np.ndarray:
    """Draw a smooth standard normal curve, whose grain is a share of its length."""
    return normal_field((length, 1), grain * length, rng)[:, 0]
