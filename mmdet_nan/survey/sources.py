"""Finding a survey's files, and opening each with the reader that it needs."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile

from mmdet_nan.datasets.files import Listing
from mmdet_nan.datasets.images import (
    IMAGE_SUFFIXES,
    TooLargeError,
    read_header,
    read_image,
    to_eight_bit,
)
from mmdet_nan.errors import InputError, needing_extra
from mmdet_nan.survey.options import SurveyOptions
from mmdet_nan.survey.raster import Picture, Raster

MAX_PIXELS_IN_MEMORY = 25_000_000
# ModelTiepoint, ModelTransformation, GeoKeyDirectory and GDAL's no-data value.
_GEO_TAGS = {33922, 34264, 34735, 42113}


def list_sources(paths: Iterable[str | Path]) -> list[Path]:
    """Return the files named, and the images and recordings under the folders named, each once."""
    sources: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        if not path.is_dir():
            sources.append(path)
        elif names := Listing(path).ending(*IMAGE_SUFFIXES, ".xtf"):
            sources += [path / name for name in names]
        else:
            raise InputError(f"{path} holds no image or recording.")
    return list(dict.fromkeys(sources))


def open_raster(
    source: str | Path | np.ndarray, options: SurveyOptions
) -> AbstractContextManager[Raster]:
    """Open an array, an image, a mosaic or a recording, for the length of a `with` block."""
    if isinstance(source, np.ndarray):
        return nullcontext(Picture("", to_eight_bit(source)))
    path = Path(source)
    if path.suffix.lower() == ".xtf":
        with needing_extra("survey", f"{path}, a recording,"):
            from mmdet_nan.survey.waterfall import open_waterfall
        return open_waterfall(path, options)
    if _is_read_by_window(path):
        with needing_extra("survey", f"{path}, a mosaic or very large image,"):
            from mmdet_nan.survey.mosaic import open_mosaic
        return open_mosaic(path, options)
    return nullcontext(Picture(str(path), read_image(path)))


def _is_read_by_window(path: Path) -> bool:
    try:
        header = read_header(path)
    except TooLargeError:
        return True
    if header.is_tiff:
        with tifffile.TiffFile(path) as tiff:
            has_tags = _GEO_TAGS & set(tiff.pages.first.tags.keys())
        if has_tags or path.with_suffix(".tfw").exists() or Path(f"{path}.aux.xml").exists():
            return True
    is_large = header.width * header.height > MAX_PIXELS_IN_MEMORY
    return is_large and header.orientation == 1 and find_spec("rasterio") is not None
