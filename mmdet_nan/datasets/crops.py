"""The paper's crops (section 4.1): random windows of 80% a side, resized to 600x600."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mmdet_nan.datasets.records import Box, Record

CROP_SIDE = 0.8
CROP_SIZE = 600
# An object with less of its box in the window is marked difficult: neither target nor mistake.
MIN_VISIBLE = 0.5


class Crop(NamedTuple):
    """A window (left, top, right, bottom) of an image, and its boxes after resizing."""

    id: str
    window: tuple[int, int, int, int]
    boxes: tuple[Box, ...]


def crops_of(record: Record, count: int) -> Iterator[Crop]:
    """Yield an image's crops. They depend on its id alone, so every run sees the same ones."""
    rng = np.random.default_rng(zlib.crc32(record.id.encode(errors="replace")))
    width, height = round(record.width * CROP_SIDE), round(record.height * CROP_SIDE)
    room = record.width - width, record.height - height
    for n, (x, y) in enumerate(rng.integers(0, room, (count, 2), endpoint=True).tolist()):
        boxes = []
        for box in record.boxes:
            moved = Box(box.name, box.xmin - x, box.ymin - y, box.xmax - x, box.ymax - y)
            if (seen := moved.clipped(width, height)).area:
                difficult = box.difficult or seen.area < MIN_VISIBLE * box.area
                resized = seen.scaled(CROP_SIZE / width, CROP_SIZE / height)
                boxes.append(resized.clipped(CROP_SIZE, CROP_SIZE)._replace(difficult=difficult))
        yield Crop(f"{record.id}_crop{n:02}", (x, y, x + width, y + height), tuple(boxes))


def cut(image: np.ndarray, window: tuple[int, int, int, int]) -> np.ndarray:
    """Return the pixels of a crop."""
    left, top, right, bottom = window
    return cv2.resize(image[top:bottom, left:right], (CROP_SIZE, CROP_SIZE))
