"""An XTF recording as one image, whose pixels can be traced back to the seabed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from tqdm import tqdm

from mmdet_nan.errors import InputError
from mmdet_nan.survey.contacts import Corners, Place
from mmdet_nan.survey.echoes import Echoes
from mmdet_nan.survey.geodesy import EARTH, NoPosition
from mmdet_nan.survey.options import SurveyOptions
from mmdet_nan.survey.track import Track
from mmdet_nan.survey.windowed import Windowed, workspace
from mmdet_nan.survey.xtf import SIDES, Recording

BLOCK_PINGS = 256


@contextmanager
def open_waterfall(path: Path, options: SurveyOptions) -> Iterator["Waterfall"]:
    """Draw the waterfall into a temporary file of one byte a sample, and open that."""
    with workspace(path) as drawn:
        try:
            with path.open("rb") as file:
                recording = Recording(path, file, options.channel_pair)
                echoes = Echoes(recording, options.port_order)
                _draw(echoes, len(recording.pings), drawn)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
        with rasterio.open(drawn) as dataset:
            yield Waterfall(str(path), dataset, recording, echoes.port_order, options.crs)


class Waterfall(Windowed):
    """A row for each ping, from the top, with port on the left. The seabed counts as flat.

    Args:
        port_order: That of `Echoes`.
    """

    def __init__(
        self,
        name: str,
        dataset: rasterio.DatasetReader,
        recording: Recording,
        port_order: str | None,
        crs: str | None,
    ) -> None:
        super().__init__(name, dataset)
        self._recording, self._port_order = recording, port_order
        self._track = Track(recording.pings, recording.nav_units, crs)
        self.notes += recording.notes
        if port_order == "near-first":
            self.notes.append("the port samples are read near-first; see --port-order")
        if self._track.fault:
            self.notes.append(self._track.fault.note)

    def locate(self, box: Corners) -> Place:
        left, top, right, bottom = box
        row, x = min(int((top + bottom) / 2), self.size.height - 1), (left + right) / 2
        side, ping = int(x >= self.size.width / 2), self._recording.pings[row]
        length = self._track.length(top, bottom)
        place = Place(length_m=length, ping=int(ping["number"]), side=SIDES[side])
        try:
            slant, across = self._ranges(row, x, side)
            width = self._ranges(row, right, side)[1] - self._ranges(row, left, side)[1]
            place = replace(place, width_m=width, slant_range_m=slant, ground_range_m=abs(across))
            longitude, latitude, heading, notes = self._track.pose(row)
        except NoPosition as error:
            return replace(place, note=error.note)
        if not self._recording.on_ground[side] and not self._altitude(row):
            notes.append("no altitude is logged, so the slant range stands for the ground range")
        elif not across:
            notes.append("in the water column, so placed on the track")
        longitude, latitude, _ = EARTH.fwd(longitude, latitude, heading + 90, across)
        return replace(place, latitude=latitude, longitude=longitude, note="; ".join(notes) or None)

    def _altitude(self, row: int) -> float:
        """Return 0 where none is logged, or one at which the seabed would be out of range."""
        ping = self._recording.pings[row]
        return float(ping["altitude"]) if 0 < ping["altitude"] < max(ping["traces"]["reach"]) else 0

    def _ranges(self, row: int, x: float, side: int) -> tuple[float, float]:
        """Return a column's slant range, and its ground range, which is negative to port."""
        trace, altitude = self._recording.pings["traces"][row, side], self._altitude(row)
        if not 0 < trace["reach"] < math.inf:
            raise NoPosition("the ping states no range")
        if trace["delay"]:
            raise NoPosition("the ping is recorded with a delay, which leaves its range in doubt")
        if SIDES[side] == "port" and not self._port_order:
            raise NoPosition("the order of the port samples is in doubt; give --port-order")
        signed = float((2 * x / self.size.width - 1) * trace["reach"])
        if self._recording.on_ground[side]:
            return math.hypot(signed, altitude), signed
        return abs(signed), math.copysign(math.sqrt(max(signed**2 - altitude**2, 0)), signed)


def _draw(echoes: Echoes, height: int, path: Path) -> None:
    width = 2 * echoes.samples
    with (
        rasterio.open(path, "w", "GTiff", width, height, 1, dtype="uint8", tiled=True) as dataset,
        tqdm(desc="Drawing", total=height, unit="ping", delay=1, leave=False) as progress,
    ):
        for top in range(0, height, BLOCK_PINGS):
            rows = np.arange(top, min(top + BLOCK_PINGS, height))
            dataset.write(echoes.grey(rows), 1, window=((top, top + len(rows)), (0, width)))
            progress.update(len(rows))
