"""Where the sensor was at each ping, and which way it faced."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np
from pyxtf import XTFNavUnits

from mmdet_nan.survey.geodesy import ASK_FOR_CRS, EARTH, NoPosition, Projection

KNOT = 1852 / 3600
DAY = 86400
# In metres: the farthest apart that two fixes may lie to be interpolated between, the farthest
# that the sensor may have run on from its last fix, and the stretch that gives the course.
MAX_FIX_GAP, MAX_RUN_ON, COURSE_BASE = 50, 20, 10
# In degrees. A current turns a sensor from its course, but hardly this far.
MAX_CRAB, MAX_SUSPECT_CRAB = 60, 15


class Pose(NamedTuple):
    """The sensor's WGS84 position and its heading, with notes on what was assumed."""

    longitude: float
    latitude: float
    heading: float
    notes: list[str]


class Track:
    """The navigation of a recording. A fix is a ping at which the logged position changes.

    Args:
        pings: `Recording.pings`.
        crs: The grid of a file in metres, which XTF has no field for.

    Attributes:
        fault: Why no ping has a position, if that is so.
    """

    def __init__(self, pings: np.ndarray, nav_units: int, crs: str | None) -> None:
        self._pings, self.fault = pings, None
        xy = np.stack([pings["x"], pings["y"]], 1)
        self._logged = np.isfinite(xy).all(1) & xy.any(1)
        rows = np.flatnonzero(self._logged)
        self._fixes = rows[np.diff(xy[rows], axis=0, prepend=np.nan).any(1)]
        xy, steps = xy[self._fixes], np.zeros(0)
        like_degrees = (np.abs(xy) <= (360, 90)).all(1).sum() > len(xy) / 2
        try:
            if not len(xy):
                raise NoPosition("the file has no navigation for the sensor")
            if nav_units == XTFNavUnits.meters and not like_degrees:
                steps = np.hypot(*np.diff(xy, axis=0).T)
            self._projection = _projection(nav_units, like_degrees, crs)
            self._lon, self._lat = self._projection(*xy.T)
            steps = np.array(EARTH.line_lengths(self._lon, self._lat))[: len(xy) - 1]
        except NoPosition as error:
            self.fault = error
        # Metres from the first fix, in which an impossible fix is a long step.
        self._along = np.cumsum([0, *np.nan_to_num(steps, nan=2 * MAX_FIX_GAP)])
        self._largest_heading = np.abs(pings["heading"]).max()

    def length(self, top: float, bottom: float) -> float | None:
        """Return the metres run between two edges of rows: by the fixes, else by the speed."""
        final = len(self._fixes) - 1
        first = max(min(bisect_right(self._fixes, top), final) - 1, 0)
        last = min(max(bisect_left(self._fixes, bottom), first + 1), final)
        steps = np.diff(self._along[first : last + 1])
        if len(steps) and steps.max() <= MAX_FIX_GAP:
            # A chord, as the jitter of the fixes would add up along the path.
            metres = steps.sum() if self.fault else self._between(first, last)[1]
            return float(metres * (bottom - top) / (self._fixes[last] - self._fixes[first]))
        return self._run(int(top), min(round(bottom), len(self._pings) - 1)) or None

    def pose(self, row: int) -> Pose:
        """Return the sensor's pose at a ping, or raise `NoPosition`."""
        if self.fault:
            raise NoPosition(*self.fault.args)
        fix = bisect_right(self._fixes, row) - 1
        longitude, latitude = self._position(row, fix)
        heading, notes = self._heading(row, fix)
        ping = self._pings[row]
        layback = ping["layback"]
        ship = self._projection(ping["ship_x"], ping["ship_y"])
        has_ship = ping["ship_x"] or ping["ship_y"]
        apart = EARTH.inv(self._lon[fix], self._lat[fix], *ship)[2] if has_ship else 0
        if layback and apart > abs(layback) / 2:
            notes.append("the layback is not applied, as the sensor is logged apart from the ship")
        elif layback:
            longitude, latitude, _ = EARTH.fwd(longitude, latitude, heading, -layback)
            notes.append(f"a layback of {layback:.1f} m is applied")
        elif ping["towed"] and has_ship and not apart:
            raise NoPosition("the sensor is towed, but has the ship's position and no layback")
        elif ping["towed"] and not has_ship:
            notes.append("cable is out; the logged position is taken to be the sensor's")
        if not math.isfinite(longitude + latitude + heading):
            raise NoPosition("the navigation of this ping is not a place on earth")
        return Pose(longitude, latitude, heading, notes)

    def _position(self, row: int, fix: int) -> tuple[float, float]:
        if fix < 0 or (fix == len(self._fixes) - 1 and not self._logged[row]):
            raise NoPosition("the ping has no fix")
        if fix == len(self._fixes) - 1:
            if self._run(self._fixes[fix], row) > MAX_RUN_ON:
                raise NoPosition("the navigation stopped updating before this ping")
            return self._lon[fix], self._lat[fix]
        course, metres = self._between(fix, fix + 1)
        if not metres <= MAX_FIX_GAP:
            raise NoPosition("the navigation has a gap or a jump at this ping")
        share = (row - self._fixes[fix]) / (self._fixes[fix + 1] - self._fixes[fix])
        return EARTH.fwd(self._lon[fix], self._lat[fix], course, share * metres)[:2]

    def _heading(self, row: int, fix: int) -> tuple[float, list[str]]:
        heading, course = float(self._pings["heading"][row]), self._course(fix)
        if not self._largest_heading:  # XTF writes 0 both for north and for not recorded.
            if course is None:
                raise NoPosition("the file has no heading, and the track is too short to give one")
            return course, ["no heading is logged, so the course over ground is used"]
        # A 0 may be a dropout, and a file of small headings may have them in radians.
        is_suspect = not heading or self._largest_heading <= 2 * math.pi
        allowed = MAX_SUSPECT_CRAB if is_suspect else MAX_CRAB
        if course is not None and abs((heading - course + 180) % 360 - 180) > allowed:
            raise NoPosition(f"the heading is {heading:.0f}, but the track runs {course % 360:.0f}")
        return heading, []

    def _course(self, fix: int) -> float | None:
        first, last = np.searchsorted(self._along, self._along[fix] + [-COURSE_BASE, COURSE_BASE])
        first, last = max(min(first, fix - 1), 0), min(last, len(self._fixes) - 1)
        # Neither end may lie across a jump.
        first += self._along[min(first + 1, fix)] - self._along[first] > MAX_FIX_GAP
        last -= self._along[last] - self._along[max(last - 1, fix)] > MAX_FIX_GAP
        course, metres = self._between(first, last)
        return course if metres >= COURSE_BASE / 2 else None

    def _between(self, first: int, last: int) -> tuple[float, float]:
        """Return the bearing and the metres from one fix to another."""
        ends = self._lon[first], self._lat[first], self._lon[last], self._lat[last]
        return EARTH.inv(*ends)[::2]

    def _run(self, first: int, last: int) -> float:
        """Return the metres between two pings by the logged speed and time, or 0."""
        pings = self._pings[first : last + 1]
        seconds = (pings["seconds"][-1] - pings["seconds"][0]) % DAY
        return float(np.nan_to_num(abs(pings["speed"].mean()) * KNOT * seconds))


def _projection(nav_units: int, like_degrees: bool, crs: str | None) -> Projection:
    if nav_units not in (XTFNavUnits.latlon, XTFNavUnits.meters):
        raise NoPosition(f"the navigation is in unknown units (NavUnits {nav_units})")
    if (nav_units == XTFNavUnits.latlon) != like_degrees:
        stated, seeming = ("metres", "degrees") if like_degrees else ("degrees", "metres")
        raise NoPosition(
            f"the file says its navigation is in {stated}, but it looks like {seeming}"
        )
    if like_degrees:
        return Projection("EPSG:4326")
    if not crs:
        raise NoPosition(f"the navigation is in metres of an unnamed grid; {ASK_FOR_CRS}")
    if not (projection := Projection(crs)).in_metres:
        raise NoPosition(f"the navigation is in metres, and --crs {crs} is not")
    return projection
