"""PASCAL VOC XML, one file for each image, as LabelImg, CVAT and Roboflow write it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from mmdet_nan.datasets.files import ImageIndex, Listing, stem, without_suffix
from mmdet_nan.datasets.formats.labels import Labels, number, stated_size
from mmdet_nan.datasets.records import Box

MAX_XML_MB = 16

_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)["']""")
_DIFFICULT = {"": False, "unspecified": False, "false": False, "true": True}


def read(listing: Listing, index: ImageIndex) -> Iterator[Labels]:
    """Yield the labels of each XML file.

    An image is found by the XML file's own name. <filename> is often wrong, so it only chooses
    among namesakes, or names an image that no other XML file is called after.
    """
    files = listing.ending(".xml")
    stems = {stem(file) for file in files}
    for file in files:
        if file.lower().endswith(".aux.xml"):  # GDAL's notes on an image.
            continue
        labels = Labels(file, index.find(without_suffix(file), near=file))
        try:
            annotation = _parse(listing.root / file)
            if annotation.tag != "annotation":
                if not labels.images:
                    continue
                raise ValueError(f"is not VOC: it starts with <{annotation.tag}>, not <annotation>")
            if len(labels.images) != 1:
                named = index.find(_text(annotation, "filename"), near=file)
                fitting = [i for i in named if i in labels.images or stem(i) not in stems]
                labels.images = fitting or labels.images
            labels.size = stated_size(
                _text(annotation, "size/width"), _text(annotation, "size/height")
            )
            labels.boxes = [box for item in annotation.iter("object") for box in _boxes(item)]
        except (ValueError, OSError) as error:
            labels.fault = str(error)
        yield labels


def _parse(path: Path) -> Element:
    if path.stat().st_size > MAX_XML_MB * 2**20:
        raise ValueError(f"is larger than {MAX_XML_MB} MB, the limit for an XML file")
    data = path.read_bytes().lstrip()
    declared = _DECLARED_ENCODING.match(data)
    try:
        # Python's parser cannot follow a declaration of a multi-byte encoding such as GBK.
        annotation = ElementTree.fromstring(data.decode(declared[1].decode()) if declared else data)
    except DefusedXmlException as error:
        raise ValueError("declares XML entities, which are refused") from error
    except (ParseError, UnicodeError, LookupError) as error:
        raise ValueError(f"is not valid XML: {error}") from error
    for element in annotation.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return annotation


def _boxes(item: Element) -> Iterator[Box]:
    """Read an <object>'s own children only: parts and attributes have names and boxes too."""
    name = _text(item, "name")
    flag = _text(item, "difficult").lower()
    difficult = _DIFFICULT[flag] if flag in _DIFFICULT else bool(number(flag, "<difficult>"))
    if not (bndboxes := item.findall("bndbox")):
        raise ValueError(f"the object {name!r} has no <bndbox>")
    for bndbox in bndboxes:
        values = {child.tag: child.text for child in bndbox}
        if "xmax" in values or not values.keys() & {"w", "width"}:
            corners = [number(values.get(t), f"<{t}>") for t in ("xmin", "ymin", "xmax", "ymax")]
        else:
            tags = ("x", "y", "w", "h") if "w" in values else ("x", "y", "width", "height")
            x, y, width, height = (number(values.get(tag), f"<{tag}>") for tag in tags)
            corners = [x, y, x + width, y + height]
        xmin, ymin, xmax, ymax = corners
        yield _enclosing(Box(name, xmin, ymin, xmax, ymax, difficult), _rotation(item))


def _rotation(item: Element) -> float:
    """CVAT writes a rotated box unrotated, with its angle in degrees as an attribute."""
    for attribute in item.iter("attribute"):
        if _text(attribute, "name") == "rotation":
            return math.radians(number(_text(attribute, "value") or 0, "rotation"))
    return 0


def _enclosing(box: Box, angle: float) -> Box:
    if not angle or not box.area:
        return box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    width, height = box.xmax - box.xmin, box.ymax - box.ymin
    x, y = box.xmin + width / 2, box.ymin + height / 2
    dx, dy = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return Box(box.name, x - dx, y - dy, x + dx, y + dy, box.difficult)


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
