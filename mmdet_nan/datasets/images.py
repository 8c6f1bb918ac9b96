"""The one rule by which a file or an array becomes the detector's 8-bit BGR pixels."""

import math
import struct
import warnings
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


class Header(NamedTuple):
    """An image's size as stored, and its EXIF orientation (1 to 8)."""

    width: int
    height: int
    orientation: int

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
            size, orientation = (page.imagewidth, page.imagelength), page.tags.valueof(274)
        else:
            image = Image.open(file)
            # PNG's own getexif decodes the whole image.
            exif = Image.Image.getexif(image) if "exif" in image.info else Image.Exif()
            size, orientation = image.size, exif.get(ExifTags.Base.Orientation)
    if math.prod(size) > MAX_PIXELS:
        raise ImageError(path, _TOO_LARGE)
    return Header(*size, int(orientation) if orientation in range(1, 9) else 1)


def read_image(path: str | Path) -> np.ndarray:
    """Return the upright image as uint8 BGR, (H, W, 3). See `to_eight_bit` for the scaling."""
    header = read_header(path)
    with _naming_faults(path):
        data = Path(path).read_bytes()
        if data.startswith(b"\xff\xd8"):
            # OpenCV pads a truncated JPEG with grey; Pillow refuses it.
            with Image.open(path) as image:
                pixels = cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)
        else:
            decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
            if decoded is None:
                raise ValueError("its pixels are damaged or cut short")
            pixels = to_eight_bit(decoded)
    if data[:4] in _TIFF_SIGNATURES:  # OpenCV sets TIFF upright itself, whatever the flags.
        return pixels
    transpose, mirror_x, mirror_y = header.turn
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return np.ascontiguousarray(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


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
        pixels = _scale(pixels)
    pixels = np.ascontiguousarray(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if pixels.shape[2] == 1 else pixels


def write_image(path: Path, image: np.ndarray) -> None:
    """Write BGR or grey pixels in the format that the suffix names, to a path in any script."""
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def _scale(pixels: np.ndarray) -> np.ndarray:
    values = pixels.astype(np.float32)
    valid = np.isfinite(values) & ((values > NO_DATA) | (pixels.dtype.kind != "f"))
    if not valid.any():
        return np.zeros(pixels.shape, np.uint8)
    low, peak = np.quantile(values[valid], [OUTLIER_SHARE, 1 - OUTLIER_SHARE], method="nearest")
    if low < 0:
        black, white = low, peak if peak > low else 0
    elif pixels.dtype.kind in "ui" or peak > 128:
        black, white = 0, 2.0 ** max(8, math.ceil(math.log2(peak + 1))) - 1
    else:
        black, white = 0, 2.0 ** math.ceil(math.log2(peak)) if peak else 1
    values[~valid] = black
    return np.rint((values.clip(black, white) - black) * (255 / (white - black))).astype(np.uint8)


@contextmanager
def _naming_faults(path: str | Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise ImageError(path, _TOO_LARGE) from error
    except Image.UnidentifiedImageError as error:
        raise ImageError(path, "is not a JPEG, PNG, BMP or TIFF image") from error
    except (OSError, ValueError, IndexError, SyntaxError, struct.error, cv2.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(path, f"cannot be read: {cause}") from error


# MAX_PIXELS is the limit here; Pillow starts to warn well below it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
