"""A TIFF that stays on disk, and is read by window through rasterio."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from mmdet_nan.datasets.images import NO_DATA, to_eight_bit
from mmdet_nan.errors import InputError
from mmdet_nan.survey.raster import Raster, Size, View, Window

# GDAL's own limit is a twentieth of the machine's memory, which a long file would fill.
CACHE_BYTES = 64 * 2**20
SAMPLE_PIXELS = 1_000_000


@contextmanager
def workspace(source: Path) -> Iterator[Path]:
    """Set GDAL up, name the source in its faults, and yield a path for a temporary TIFF."""
    with (
        TemporaryDirectory(prefix="mmdet_nan_") as folder,
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        try:
            yield Path(folder, "pixels.tif")
        except (RasterioError, CPLE_BaseError) as error:
            raise InputError(f"{source}: cannot be read: {error.__cause__ or error}") from error


class Windowed(Raster):
    """Grey, colour or palette pixels of any depth, with their no-data value, alpha or mask."""

    def __init__(self, name: str, dataset: rasterio.DatasetReader) -> None:
        super().__init__(name, Size(dataset.width, dataset.height))
        if "complex" in dataset.dtypes[0]:
            raise InputError(f"{name}: holds complex numbers. Save their magnitude.")
        self._dataset = dataset
        self._bands = [3, 2, 1] if dataset.count >= 3 else [1]
        self._palette = self._grey_line = None
        if dataset.colorinterp[0] is ColorInterp.palette:
            colours = dataset.colormap(1)
            self._palette = np.array([colours[i][2::-1] for i in range(len(colours))], np.uint8)
        elif dataset.dtypes[0] != "uint8":
            self._grey_line = self._fit_grey_line()

    def _read(self, window: Window, size: Size) -> View:
        resampling = Resampling.average if self._palette is None else Resampling.nearest
        values, valid = self._values(window, size, resampling)
        if not valid.all():
            values[~valid] = 0
        if self._palette is not None:
            values = self._palette.take(values[..., 0], 0, mode="clip")
        elif self._grey_line is not None:
            gain, offset = self._grey_line
            values = np.rint((values.astype(np.float32) * gain + offset).clip(0, 255))
        pixels = to_eight_bit(values.astype(np.uint8, copy=False))
        if not valid.all():
            pixels[~valid] = 0
        return View(pixels, valid)

    def _values(
        self, window: Window, size: Size, resampling: Resampling
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the stored values, (H, W, bands), and where they are data."""
        part = {"window": ((window.top, window.bottom), (window.left, window.right))}
        shape = (len(self._bands), size.height, size.width)
        values = self._dataset.read(self._bands, out_shape=shape, resampling=resampling, **part)
        valid = np.ones(shape[1:], bool)
        if MaskFlags.all_valid not in self._dataset.mask_flag_enums[0]:
            valid = self._dataset.read_masks(self._bands, out_shape=shape, **part).any(0)
        if values.dtype.kind == "f":
            valid &= (np.isfinite(values) & (values > NO_DATA)).all(0)
        return np.moveaxis(values, 0, 2), valid

    def _fit_grey_line(self) -> tuple[float, float]:
        """Return the gain and offset that `to_eight_bit` chooses for a sample of the whole."""
        step = max(1, math.sqrt(math.prod(self.size) / SAMPLE_PIXELS))
        size = Size(*(math.ceil(side / step) for side in self.size))
        values, valid = self._values(Window(0, 0, *self.size), size, Resampling.nearest)
        if not (sample := values[valid].ravel()).size:
            return 1, 0
        levels, first = np.unique(sample, return_index=True)
        greys = to_eight_bit(sample[None])[0, first, 0]
        if len(levels) == 1:
            return greys[0] / (float(levels[0]) or 1), 0
        unclipped = (greys > 0) & (greys < 255)
        if len(set(greys[unclipped])) > 1:
            levels, greys = levels[unclipped], greys[unclipped]
        gain, offset = np.polyfit(levels.astype(float), greys, 1).tolist()
        return gain, offset
