"""Pictures of contacts: all of a source, and a thumbnail of each."""

import math
from collections.abc import Sequence

import numpy as np

from mmdet_nan.datasets.drawing import draw_boxes
from mmdet_nan.survey.contacts import Contact
from mmdet_nan.survey.raster import Raster, Window

MAX_OVERVIEW_PIXELS, MAX_OVERVIEW_SIDE = 16_000_000, 32_000
THUMBNAIL_SIDE = 256
# A thumbnail shows this many times the box's longer side.
CONTEXT = 1.6


def overview(raster: Raster, contacts: Sequence[Contact], classes: Sequence[str]) -> np.ndarray:
    """Return the whole raster with captioned boxes, reduced if it is very large."""
    by_area = math.sqrt(math.prod(raster.size) / MAX_OVERVIEW_PIXELS)
    reduction = max(1, by_area, max(raster.size) / MAX_OVERVIEW_SIDE)
    return draw_boxes(
        raster.read(Window(0, 0, *raster.size), reduction).pixels,
        [np.divide(contact.box, reduction).tolist() for contact in contacts],
        [f"{contact.name} {contact.score:.2f}" for contact in contacts],
        [classes.index(contact.name) for contact in contacts],
    )


def thumbnail(raster: Raster, contact: Contact, classes: Sequence[str]) -> np.ndarray:
    """Return a contact's box in its surroundings."""
    low, high = np.reshape(contact.box, (2, 2))
    side = max(CONTEXT * max(high - low), THUMBNAIL_SIDE / 2)
    size = np.minimum(math.ceil(side), raster.size)
    corner = ((low + high - size) / 2).clip(0, raster.size - size).astype(int)
    reduction = max(1, max(size) / THUMBNAIL_SIDE)
    pixels = raster.read(Window(*corner.tolist(), *(corner + size).tolist()), reduction).pixels
    box = (contact.box - np.tile(corner, 2)) / reduction
    return draw_boxes(pixels, [box], [""], [classes.index(contact.name)])
