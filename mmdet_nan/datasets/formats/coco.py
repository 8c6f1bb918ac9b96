"""COCO JSON: one file for many images, usually one for each split."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mmdet_nan.datasets.files import ImageIndex, Listing
from mmdet_nan.datasets.formats.labels import Labels, number, stated_size
from mmdet_nan.datasets.records import Box

_OTHER_TASKS = ("captions_", "person_keypoints_")


def read(listing: Listing, index: ImageIndex) -> Iterator[Labels]:
    """Yield the labels of each image that a COCO file lists. Crowds count as difficult."""
    for file in listing.ending(".json"):
        if file.rpartition("/")[2].startswith(_OTHER_TASKS):
            continue
        try:
            content = json.loads((listing.root / file).read_bytes())
            if isinstance(content, dict) and content.keys() >= {"images", "annotations"}:
                yield from list(_labels(file, content, index))
        except KeyError as error:
            yield Labels(file, [], fault=f"is not valid COCO: an entry lacks {error}")
        except (ValueError, TypeError, OSError, RecursionError) as error:
            yield Labels(file, [], fault=f"is not valid COCO JSON: {error}")


def _labels(file: str, content: dict[str, Any], index: ImageIndex) -> Iterator[Labels]:
    images, categories = _by_id(content, "images"), _by_id(content, "categories")
    objects = defaultdict(list)
    for item in content["annotations"]:
        objects[str(item["image_id"])].append(item)
    if unlisted := objects.keys() - images.keys():
        yield Labels(file, [], fault=f"has boxes for image id {min(unlisted)}, but no such image")
    for image_id, image in images.items():
        name = str(image["file_name"])
        labels = Labels(file, index.find(name, near=file), name)
        try:
            labels.size = stated_size(image.get("width"), image.get("height"))
            labels.boxes = [_box(item, categories) for item in objects[image_id]]
        except ValueError as error:
            labels.fault = str(error)
        yield labels


def _by_id(content: dict[str, Any], section: str) -> dict[str, Any]:
    entries = {str(entry["id"]): entry for entry in content[section]}
    if len(entries) < len(content[section]):
        raise ValueError(f"two of its {section} have the same id")
    return entries


def _box(item: dict[str, Any], categories: dict[str, Any]) -> Box:
    if (category := str(item.get("category_id"))) not in categories:
        raise ValueError(f"a box has category {category}, which is not listed")
    if not isinstance(bbox := item.get("bbox"), list) or len(bbox) != 4:
        raise ValueError(f"a bbox is {bbox}, not [x, y, width, height]")
    x, y, width, height = (number(value, "a bbox value") for value in bbox)
    difficult = any(item.get(flag) in (1, "1") for flag in ("iscrowd", "ignore"))
    name = str(categories[category]["name"] or "").strip()
    return Box(name, x, y, x + width, y + height, difficult)
