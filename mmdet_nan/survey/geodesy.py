"""From a file's coordinates to WGS84, with no position rather than a doubtful one."""

import numpy as np
from pyproj import CRS, Geod, Transformer
from pyproj.exceptions import ProjError

from mmdet_nan.errors import InputError

EARTH = Geod(ellps="WGS84")
ASK_FOR_CRS = "give it with --crs, as in --crs EPSG:32619"


class NoPosition(Exception):
    """Why a position cannot be given."""

    @property
    def note(self) -> str:
        return f"no position: {self}"


class Projection:
    """A coordinate system whose datum has a known relation to WGS84.

    Attributes:
        in_metres: Whether it is a map grid in metres.
    """

    def __init__(self, name: str) -> None:
        try:
            crs = CRS(name)
            # Otherwise PROJ takes an unknown datum for WGS84, which can be hundreds of metres off.
            self._to_wgs84 = Transformer.from_crs(crs, 4326, always_xy=True, allow_ballpark=False)
        except ProjError as error:
            raise NoPosition(f"the coordinate system is not known; {ASK_FOR_CRS}") from error
        if not (crs.is_projected or crs.is_geographic):
            raise NoPosition(f"the coordinate system is not that of a map; {ASK_FOR_CRS}")
        self.in_metres = crs.is_projected and crs.axis_info[0].unit_conversion_factor == 1

    def __call__(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return longitudes and latitudes, NaN for points that are not on the earth."""
        longitude, latitude = self._to_wgs84.transform(x, y)
        possible = (np.abs(longitude) <= 360) & (np.abs(latitude) <= 90)
        longitude, latitude = np.where(possible, [longitude, latitude], np.nan)
        return (longitude + 180) % 360 - 180, latitude


def check_crs(name: str) -> None:
    """Refuse a user's coordinate system that could give no position."""
    try:
        Projection(name)
    except NoPosition as error:
        raise InputError(
            f"--crs {name} is not a coordinate system with a known relation to WGS84. "
            "Give an EPSG code, such as EPSG:32619."
        ) from error
