"""The one rule by which a file or an array becomes the detector's 8-bit BGR pixels."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from PIL import ExifTags, Image

from mmdet_nan.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")
MAX_PIXELS = 150_000_000
OUTLIER_SHARE = 1e-4
NO_DATA = -9999

_TOO_LARGE = f"has more than {MAX_PIXELS:,} pixels; cut it into tiles"
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class ImageError(InputError):
    """A file that cannot be read as an image."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class TooLargeError(ImageError):
    """An image that is too large to be held whole."""


class Header(NamedTuple):
    """An image's size as stored, and its EXIF orientation (1 to 8)."""

    width: int
    height: int
    orientation: int
    is_tiff: bool

    @property
    def turn(self) -> tuple[bool, bool, bool]:
        """Whether to transpose, then mirror x, then mirror y, to set the image upright."""
        return (
            self.orientation >= 5,
            self.orientation in (2, 3, 6, 7),
            self.orientation in (3, 4, 7, 8),
        )

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.turn[0] else (self.width, self.height)


def read_header(path: str | Path) -> Header:
    """Read size and orientation without decoding, and refuse an image of too many pixels."""
    with _naming_faults(path), open(path, "rb") as file:  # noqa: PTH123 (a Path costs more)
        is_tiff = file.read(4) in _TIFF_SIGNATURES
        file.seek(0)
        if is_tiff:  # Pillow does not open float colour or 64-bit TIFF.
            page = tifffile.TiffFile(file).pages.first
            width, height = page.imagewidth, page.imagelength
            orientation = page.tags.valueof("Orientation")
        else:
            image = Image.open(file)
            width, height = image.size
            # PNG's own getexif decodes the whole image.
            exif = Image.Image.getexif(image) if "exif" in image.info else Image.Exif()
            orientation = exif.get(ExifTags.Base.Orientation)
    if width * height > MAX_PIXELS:
        raise TooLargeError(path, _TOO_LARGE)
    return Header(width, height, int(orientation) if orientation in range(1, 9) else 1, is_tiff)


def read_image(path: str | Path) -> np.ndarray:
    """Return the upright image as uint8 BGR, (H, W, 3). See `to_eight_bit` for the scaling."""
    header = read_header(path)
    with _naming_faults(path):
        pixels = _decode_tiff(path, header) if header.is_tiff else _decode(path, header)
    return to_eight_bit(pixels)


def to_eight_bit(array: np.ndarray) -> np.ndarray:
    """Return grey or BGR pixels of any depth as uint8 BGR, (H, W, 3), without alpha.

    8-bit values are kept. Others are scaled linearly, with 0 as black and the next power of two
    above the brightest values as white: 4095 for 12-bit data in a 16-bit file, 1.0 for the usual
    floats. An image with negative values, such as decibels, is stretched over its range.
    """
    pixels = np.atleast_3d(array)
    if np.ndim(array) not in (2, 3) or pixels.shape[2] > 4 or not pixels.size:
        raise InputError(f"An image is (H, W) or (H, W, 1 to 4 channels), not {np.shape(array)}.")
    if pixels.dtype.kind not in "buif":
        raise InputError(f"An image holds real numbers, not {pixels.dtype}.")
    pixels = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    if pixels.dtype != np.uint8:
        pixels = scale_greys(pixels, *grey_range(pixels))
    pixels = np.ascontiguousarray(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.shape[2] == 1 else pixels


def write_image(path: Path, image: np.ndarray) -> None:
    """Write BGR or grey pixels in the format that the suffix names, to a path in any script."""
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def _decode(path: str | Path, header: Header) -> np.ndarray:
    """Pillow refuses a truncated JPEG, which OpenCV pads; only OpenCV keeps 16-bit colour."""
    with Image.open(path) as image:
        is_png = image.format == "PNG"
        return _upright(_by_opencv(path) if is_png else _by_pillow(image), header)


def _decode_tiff(path: str | Path, header: Header) -> np.ndarray:
    """OpenCV darkens 8-bit TIFF by its alpha and scrambles deep TIFF that is stored by plane.

    It and Pillow set a TIFF upright themselves, and know compressions that tifffile lacks.
    """
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if page.bitspersample <= 8:
            with Image.open(path) as image:
                return _by_pillow(image)
        if page.axes == "SYX" or page.samplesperpixel == 2:
            bands = np.moveaxis(page.asarray(), page.axes.index("S"), 2)
            return _upright(bands[..., 2::-1] if bands.shape[2] > 2 else bands, header)
    return _by_opencv(path)


def _by_pillow(image: Image.Image) -> np.ndarray:
    return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)


def _by_opencv(path: str | Path) -> np.ndarray:
    if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError("its pixels are damaged or cut short")
    return pixels


def _upright(pixels: np.ndarray, header: Header) -> np.ndarray:
    transpose, mirror_x, mirror_y = header.turn
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]


def has_data(pixels: np.ndarray) -> np.ndarray:
    """Return where pixels hold a measurement: not NaN, an infinity or a float's no-data value."""
    return np.isfinite(pixels) & ((pixels > NO_DATA) | (pixels.dtype.kind != "f"))


def grey_range(pixels: np.ndarray) -> tuple[float, float]:
    """Return the values that `to_eight_bit` makes black and white."""
    if not (values := pixels[has_data(pixels)].astype(np.float32)).size:
        return 0, 1
    low, peak = np.quantile(values, [OUTLIER_SHARE, 1 - OUTLIER_SHARE], method="nearest")
    if low < 0:
        return low, peak if peak > low else 0
    if pixels.dtype.kind in "ui" or peak > 128:
        return 0, 2.0 ** max(8, math.ceil(math.log2(peak + 1))) - 1
    return 0, 2.0 ** math.ceil(math.log2(peak)) if peak else 1


def scale_greys(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map a range linearly onto uint8. Pixels without data become black."""
    values = np.where(has_data(pixels), pixels.astype(np.float32), np.float32(black))
    return np.rint((values.clip(black, white) - black) * (255 / (white - black))).astype(np.uint8)


@contextmanager
def _naming_faults(path: str | Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise TooLargeError(path, _TOO_LARGE) from error
    except Image.UnidentifiedImageError as error:
        raise ImageError(path, "is not a JPEG, PNG, BMP or TIFF image") from error
    except (OSError, ValueError, IndexError, SyntaxError, struct.error, cv2.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(path, f"cannot be read: {cause}") from error
