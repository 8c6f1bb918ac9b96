"""One picture of many labelled images, for seeing at a glance that boxes sit on their objects."""

from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from mmdet_nan.datasets.drawing import caption_font, draw_boxes
from mmdet_nan.datasets.images import read_image
from mmdet_nan.datasets.records import Record

TILE = 256
TITLE = 18
COLUMNS = 8
MAX_TILES = 48


def contact_sheet(records: Sequence[Record], classes: Sequence[str]) -> np.ndarray:
    """Return a BGR sheet of a sample in which every class, and background, takes its turn."""
    chosen = _sample(records, classes)
    rows = -(-len(chosen) // COLUMNS)
    sheet = Image.new("RGB", (min(len(chosen), COLUMNS) * TILE, rows * (TILE + TITLE)))
    for n, record in enumerate(chosen):
        sheet.paste(_tile(record, classes), (n % COLUMNS * TILE, n // COLUMNS * (TILE + TITLE)))
    return np.asarray(sheet)


def _sample(records: Sequence[Record], classes: Sequence[str]) -> list[Record]:
    shuffled = [records[n] for n in np.random.default_rng(0).permutation(len(records)).tolist()]
    kinds = [[r for r in shuffled if any(box.name == c for box in r.boxes)] for c in classes]
    turns = chain.from_iterable(zip_longest(*kinds, [r for r in shuffled if not r.boxes]))
    return list(dict.fromkeys(filter(None, turns)))[:MAX_TILES]


def _tile(record: Record, classes: Sequence[str]) -> Image.Image:
    """The channels stay in BGR order throughout; Pillow only resizes them and writes in white."""
    small = ImageOps.contain(Image.fromarray(read_image(record.path)), (TILE - 4, TILE - 4))
    scale = small.width / record.width, small.height / record.height
    boxed = draw_boxes(
        np.asarray(small),
        [box.scaled(*scale).corners for box in record.boxes],
        [box.name + " (difficult)" * box.difficult for box in record.boxes],
        [classes.index(box.name) for box in record.boxes],
    )
    tile = Image.new("RGB", (TILE, TILE + TITLE))
    tile.paste(Image.fromarray(boxed), (2, TITLE))
    ImageDraw.Draw(tile).text((2, 2), record.id[:36], "white", caption_font(12))
    return tile
