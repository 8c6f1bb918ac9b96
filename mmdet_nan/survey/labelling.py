"""A survey's tiles as a VOC folder, to be labelled or corrected and then trained on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from tqdm import tqdm

from mmdet_nan.datasets.crops import MIN_VISIBLE
from mmdet_nan.datasets.images import write_image
from mmdet_nan.datasets.records import Box
from mmdet_nan.datasets.voc_writer import write_example, write_scenes
from mmdet_nan.survey.contacts import Contact
from mmdet_nan.survey.raster import Raster, Window
from mmdet_nan.survey.tiling import Tiling

MARK = "model-labelled"


class TileFolder:
    """Collects tiles. Those of one source are one scene, so that no split divides them.

    Args:
        with_boxes: Whether the contacts are written as labels.
    """

    def __init__(self, root: Path, tiling: Tiling, with_boxes: bool) -> None:
        self._root, self._tiling, self._with_boxes = root, tiling, with_boxes
        self._scenes: dict[str, str] = {}
        (root / "JPEGImages").mkdir(parents=True)

    def add(self, raster: Raster, stem: str, contacts: Sequence[Contact]) -> None:
        """Write the tiles that hold data, each named after its top row and left column."""
        windows = self._tiling.windows(raster.size)
        for window in tqdm(windows, "Writing tiles", unit="tile", delay=1, leave=False):
            pixels, valid = raster.read(window)
            if not valid.any():
                continue
            id_ = f"{stem}_y{window.top:06}_x{window.left:06}" if windows[1:] else stem
            image = pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels
            if self._with_boxes:
                write_example(self._root, id_, image, _boxes_in(window, contacts), ".png")
                _mark(self._root / "Annotations" / f"{id_}.xml")
            else:
                write_image(self._root / "JPEGImages" / f"{id_}.png", image)
            self._scenes[id_] = stem
        write_scenes(self._root, self._scenes)


def _boxes_in(window: Window, contacts: Sequence[Contact]) -> Iterator[Box]:
    """An object that is mostly outside the tile is difficult: neither target nor background."""
    for contact in contacts:
        box = Box(contact.name, *np.subtract(contact.box, window[:2] * 2).tolist())
        seen = box.clipped(*window.size)
        if min(seen.xmax - seen.xmin, seen.ymax - seen.ymin) >= 1:
            yield seen._replace(difficult=seen.area < MIN_VISIBLE * box.area)


def _mark(path: Path) -> None:
    """Say who made the labels, in the element that VOC has for that."""
    tree, source = ElementTree.parse(path), ElementTree.Element("source")
    ElementTree.SubElement(source, "annotation").text = MARK
    tree.getroot().insert(1, source)
    ElementTree.indent(tree)
    tree.write(path, encoding="utf-8")
