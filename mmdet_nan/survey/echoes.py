"""A recording's samples as grey rows, with the gain evened out over range."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import median_filter, uniform_filter1d

from mmdet_nan.survey.xtf import Recording

SEABED_GREY = 85
# A gain curve comes from this many pings of a stretch, which is far longer than any object.
SAMPLED_PINGS, STRETCH_PINGS = 250, 2000
MAX_SAMPLES = 16384
# A range counts as at least this bright a share of any farther one, so that water stays dark.
MIN_NEAR_LEVEL = 0.4
# Pings whose ranges differ by less than about this share have one gain curve.
RANGE_STEP = 0.1


class Echoes:
    """Renders pings: port on the left, the track in the middle, a column for each sample.

    A side always spans its ping's own range, so a column's range follows the range setting.

    Args:
        port_order: "far-first" or "near-first". By default the echoes tell.

    Attributes:
        samples: The columns of each side.
        port_order: As given or found, or None if the echoes leave doubt.
    """

    def __init__(self, recording: Recording, port_order: str | None) -> None:
        self._recording = recording
        traces = recording.pings["traces"]
        counts = traces["samples"][traces["samples"] > 0]
        self.samples = min(int(np.quantile(counts, 0.99, method="higher")), MAX_SAMPLES)
        reach = np.nan_to_num(traces["reach"].max(1)).clip(1, 1e5)
        self._settings = np.rint(np.log(reach) / RANGE_STEP).astype(int)
        self._port_is_reversed = True
        self.port_order = port_order or self._find_port_order()
        self._port_is_reversed = self.port_order != "near-first"
        self._gains = {
            setting: self._gain_by_row(np.flatnonzero(self._settings == setting))
            for setting in np.unique(self._settings)
        }

    def grey(self, rows: np.ndarray) -> np.ndarray:
        """Return these pings as uint8, (len(rows), 2 * samples)."""
        even, settings = self._amplitudes(rows), self._settings[rows]
        for setting in np.unique(settings):
            even[settings == setting] *= self._gains[setting](rows[settings == setting])
        # Nearly linear up to the seabed's grey; brighter echoes are squeezed, not clipped.
        grey = np.rint(255 * np.tanh(even.clip(0) * math.atanh(SEABED_GREY / 255)))
        return np.hstack([grey[:, 0, ::-1], grey[:, 1]]).astype(np.uint8)

    def _amplitudes(self, rows: np.ndarray) -> np.ndarray:
        """(pings, sides, samples), each side from near to far."""
        block = np.zeros((len(rows), 2, self.samples), np.float32)
        for index, side in np.ndindex(block.shape[:2]):
            trace = self._recording.samples(rows[index], side)
            if len(trace) == self.samples:
                block[index, side] = trace
            elif len(trace):
                block[index, side] = cv2.resize(trace[None], (self.samples, 1))[0]
        if self._port_is_reversed:
            block[:, 0] = block[:, 0, ::-1]
        return np.nan_to_num(block, copy=False, posinf=0, neginf=0)

    def _gain_by_row(self, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Blend the curves of neighbouring stretches, so that no seam shows between them."""
        stretches = np.array_split(rows, max(1, len(rows) // STRETCH_PINGS))
        centres = [rows[0] - 1, *(stretch.mean() for stretch in stretches), rows[-1] + 1]
        gains = [self._gain(_spread(stretch)) for stretch in stretches]
        return make_interp_spline(centres, [gains[0], *gains, gains[-1]], k=1)

    def _gain(self, rows: np.ndarray) -> np.ndarray:
        """(sides, samples): what brings the median echo of the seabed to 1."""
        pings = self._recording.pings[rows]
        altitude, reach = pings["altitude"][:, None, None], pings["traces"]["reach"][..., None]
        slant = (np.arange(self.samples) + 0.5) / self.samples * reach
        is_water = (slant < altitude) & (altitude < reach)
        is_water[:, self._recording.on_ground] = False
        is_absent = pings["traces"]["samples"][..., None] == 0
        seabed = np.ma.array(self._amplitudes(rows), mask=is_water | is_absent)
        level = self._smooth(np.ma.median(seabed, 0).filled(0))
        farther = np.maximum.accumulate(level[:, ::-1], 1)[:, ::-1]
        level = np.maximum(level, MIN_NEAR_LEVEL * farther)
        level = np.maximum(level, 1e-4 * level.max() or seabed.data.max() or 1)
        return 1 / level

    def _find_port_order(self) -> str | None:
        """XTF leaves the order open. The sides fade alike with range, if both run one way."""
        rows = _spread(np.arange(len(self._settings)))
        level = self._smooth(np.median(self._amplitudes(rows), 0))
        if not level.any(1).all():
            return "far-first"
        port, starboard = np.log(level / level.max(1, keepdims=True) + 0.01)
        if min(port.std(), starboard.std()) < 0.1:
            return "far-first"
        usual, turned = np.corrcoef([starboard, port, port[::-1]])[0, 1:]
        if turned > max(0.8, usual + 0.5):
            return "near-first"
        return None if turned > max(0.5, usual + 0.1) else "far-first"

    def _smooth(self, level: np.ndarray) -> np.ndarray:
        """Take out the transmit pulse, and objects that run along the track."""
        width = self.samples // 16 | 1
        level = np.array([median_filter(side, width, mode="nearest") for side in level])
        return uniform_filter1d(level.clip(0), width // 4 | 1, mode="nearest").clip(0)


def _spread(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // SAMPLED_PINGS + 1]
