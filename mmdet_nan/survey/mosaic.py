"""GeoTIFF mosaics, and images too large to hold in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil

from mmdet_nan.survey.contacts import Corners, Place
from mmdet_nan.survey.geodesy import ASK_FOR_CRS, EARTH, NoPosition, Projection
from mmdet_nan.survey.options import SurveyOptions
from mmdet_nan.survey.windowed import Windowed, workspace

# Named, as GDAL would also open files that point to other files and to addresses.
_DRIVERS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP"}


@contextmanager
def open_mosaic(path: Path, options: SurveyOptions) -> Iterator["Mosaic"]:
    """Open a TIFF in place. Other formats decode only from the top, so they are copied to one."""
    with workspace(path) as copy:
        tiff = path.absolute()
        if driver := _DRIVERS.get(path.suffix.lower()):
            with rasterio.open(tiff, driver=driver) as image:
                rasterio.shutil.copy(image, tiff := copy, driver="GTiff", tiled=True)
        with rasterio.open(tiff, driver="GTiff") as dataset:
            yield Mosaic(str(path), dataset, options.crs)


class Mosaic(Windowed):
    """A raster whose pixels lie on a map, if it says so."""

    def __init__(self, name: str, dataset: rasterio.DatasetReader, crs: str | None) -> None:
        super().__init__(name, dataset)
        self._projection, self._why_not = None, None
        if dataset.crs or dataset.gcps[0] or not dataset.transform.is_identity:
            try:
                self._projection = _projection(dataset, crs)
            except NoPosition as error:
                self._why_not = error.note
                self.notes.append(error.note)

    def locate(self, box: Corners) -> Place:
        if not self._projection:
            return Place(note=self._why_not)
        left, top, right, bottom = box
        x, y = (left + right) / 2, (top + bottom) / 2
        # The centre, then the ends of the box's two axes.
        pixels = [[x, left, right, x, x], [y, y, y, top, bottom], np.ones(5)]
        lon, lat = self._projection(*np.reshape(self._dataset.transform[:6], (2, 3)) @ pixels)
        if np.isnan(lat).any():
            return Place(note=NoPosition("the coordinates do not fit their system").note)
        width, length = EARTH.inv(lon[1::2], lat[1::2], lon[2::2], lat[2::2])[2].tolist()
        return Place(float(lat[0]), float(lon[0]), width, length)


def _projection(dataset: rasterio.DatasetReader, users_crs: str | None) -> Projection:
    if dataset.transform.is_identity:
        raise NoPosition("the pixels are not on a map grid; warp the file to one, as gdalwarp does")
    try:
        if not dataset.crs:
            raise NoPosition(f"the file names no coordinate system; {ASK_FOR_CRS}")
        return Projection(dataset.crs.to_wkt(version="WKT2_2019"))
    except NoPosition:
        if not users_crs:
            raise
        return Projection(users_crs)
