"""Writing a folder in the standard PASCAL VOC layout."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mmdet_nan.datasets.images import write_image
from mmdet_nan.datasets.records import Box
from mmdet_nan.tables import write_table

SCENES_FILE = "scenes.csv"


def write_example(
    root: Path, image_id: str, image: np.ndarray, boxes: Iterable[Box], suffix: str = ".jpg"
) -> None:
    """Write JPEGImages/ID.jpg and Annotations/ID.xml. The image is BGR or grey."""
    image_path = root / "JPEGImages" / f"{image_id}{suffix}"
    xml_path = root / "Annotations" / f"{image_id}.xml"
    height, width, depth = np.atleast_3d(image).shape
    annotation = _element("annotation", filename=image_path.name)
    annotation.append(_element("size", width=width, height=height, depth=depth))
    for box in boxes:
        xmin, ymin, xmax, ymax = (np.format_float_positional(v, 2, trim="-") for v in box.corners)
        item = _element("object", name=box.name, difficult=int(box.difficult))
        item.append(_element("bndbox", xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax))
        annotation.append(item)
    ElementTree.indent(annotation)
    for path in (image_path, xml_path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_image(image_path, image)
    ElementTree.ElementTree(annotation).write(xml_path, encoding="utf-8")


def write_lists(folder: Path, splits: Mapping[str, Sequence[str]]) -> None:
    """Write NAME.txt for each split. A VOC folder has them in ImageSets/Main."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, ids in splits.items():
        (folder / f"{name}.txt").write_text("".join(f"{id_}\n" for id_ in ids), encoding="utf-8")


def write_scenes(root: Path, scenes: Mapping[str, str]) -> None:
    """Write each image's scene. A folder whose file names every image is not searched again."""
    write_table(root / SCENES_FILE, ("image", "scene"), scenes.items())


def _element(tag: str, **children: object) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    for name, value in children.items():
        ElementTree.SubElement(element, name).text = str(value)
    return element
