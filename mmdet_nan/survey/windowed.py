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

from mmdet_nan.datasets.images import grey_range, has_data, scale_greys, to_eight_bit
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
        self._palette = self._grey_range = None
        if dataset.colorinterp[0] is ColorInterp.palette:
            colours = dataset.colormap(1)
            self._palette = np.array([colours[i][2::-1] for i in range(len(colours))], np.uint8)
        elif dataset.dtypes[0] != "uint8":
            self._grey_range = self._sample_grey_range()

    def _read(self, window: Window, size: Size) -> View:
        resampling = Resampling.average if self._palette is None else Resampling.nearest
        values, valid = self._values(window, size, resampling)
        if not valid.all():
            values[~valid] = 0
        if self._palette is not None:
            values = self._palette.take(values[..., 0], 0, mode="clip")
        elif self._grey_range is not None:
            values = scale_greys(values, *self._grey_range)
        pixels = to_eight_bit(values)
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
            valid &= has_data(values).all(0)
        return np.moveaxis(values, 0, 2), valid

    def _sample_grey_range(self) -> tuple[float, float]:
        """Return the black and white that `to_eight_bit` chooses for a sample of the whole."""
        step = max(1, math.sqrt(math.prod(self.size) / SAMPLE_PIXELS))
        size = Size(*(math.ceil(side / step) for side in self.size))
        values, valid = self._values(Window(0, 0, *self.size), size, Resampling.nearest)
        return grey_range(values[valid])
