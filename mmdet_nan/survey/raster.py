"""What the search needs of any source: its pixels by window, and the place of a box."""

from typing import NamedTuple

import cv2
import numpy as np

from mmdet_nan.survey.contacts import Corners, Place


class Size(NamedTuple):
    """In pixels."""

    width: int
    height: int


class Window(NamedTuple):
    """A rectangle of whole pixels. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> Size:
        return Size(self.right - self.left, self.bottom - self.top)


class View(NamedTuple):
    """A window's pixels.

    Attributes:
        pixels: (H, W, 3) uint8 BGR, black where there is no data.
        valid: (H, W), whether there is data.
    """

    pixels: np.ndarray
    valid: np.ndarray


class Raster:
    """An image of any size.

    Attributes:
        name: Its file, as the user named it.
        notes: What the user should know about the file, such as that it is cut short.
    """

    def __init__(self, name: str, size: Size) -> None:
        self.name, self.size = name, size
        self.notes: list[str] = []

    def read(self, window: Window, reduction: float = 1) -> View:
        """Return a window, smaller by the factor `reduction`. All share one grey scale."""
        return self._read(window, Size(*(max(1, round(s / reduction)) for s in window.size)))

    def locate(self, box: Corners) -> Place:
        """Return what the file tells of a box's position and size."""
        return Place()

    def _read(self, window: Window, size: Size) -> View:
        raise NotImplementedError


class Picture(Raster):
    """An ordinary image, held in memory as uint8 BGR."""

    def __init__(self, name: str, pixels: np.ndarray) -> None:
        super().__init__(name, Size(pixels.shape[1], pixels.shape[0]))
        self._pixels = pixels

    def _read(self, window: Window, size: Size) -> View:
        part = self._pixels[window.top : window.bottom, window.left : window.right]
        pixels = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
        return View(pixels, np.broadcast_to(True, pixels.shape[:2]))
