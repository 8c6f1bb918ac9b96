"""The split that a folder comes with: lists of images, or else the names of folders and files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from mmdet_nan.datasets.files import ImageIndex, Listing, read_text, stem
from mmdet_nan.datasets.records import Problem

_SPLIT_WORD = re.compile(r"(trainval|train|val|test)(?:ing|id|idation)?(?:[ _-]?(?:set|\d{4}))?")
_CLASS_FLAG = re.compile(r"\s+(-1|0|1)$")
_IMAGE_SETS = re.compile(r"(^|/)image_?sets?/", re.I)
_NOT_THE_SPLIT = re.compile(r"(^|/)(layout/|segmentation/|action/|fold\d+/|readme)", re.I)


def read_lists(listing: Listing, index: ImageIndex) -> tuple[dict[str, list[str]], list[Problem]]:
    """Return the image files of each split that has a list, and the lines that name no image."""
    splits: dict[str, dict[str, None]] = defaultdict(dict)
    problems = []
    for file, split in _list_files(listing, index).items():
        if not (text := read_text(listing.root / file)).strip():
            problems.append(Problem(file, "lists no image", fatal=False))
        for number, line in enumerate(text.splitlines(), 1):
            if not (name := line.strip()) or (name.startswith("#") and not index.find(name)):
                continue
            near = f"{file.rpartition('/')[0]}/{split}/"
            found = index.find(name, near) or index.find(_CLASS_FLAG.sub("", name), near)
            if len(found) == 1:
                splits[split][found[0]] = None
            else:
                fault = f"may be {' or '.join(found)}" if found else "is missing"
                problems.append(Problem(file, f"line {number}: the image {name!r} {fault}"))
    return {split: list(images) for split, images in splits.items()}, problems


def splits_by_place(label_files: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """Return splits from paths such as valid/images/1.jpg or annotations/instances_val.json.

    Args:
        label_files: For each image file, the files that label it.
    """
    splits = defaultdict(list)
    for image, files in label_files.items():
        by_file = {_split_in(stem(file), r"[\W_]+") for file in files if _is_shared(file)}
        by_folder = [split for file in (image, *files) if (split := _folder_split(file))]
        for split in sorted(filter(None, by_file)) or by_folder[:1]:
            splits[split].append(image)
    return dict(splits)


def in_other_splits(image: str, label_file: str) -> bool:
    """Tell whether the two are mere namesakes, as val/1.png and train/1.xml are."""
    splits = {_folder_split(image), _folder_split(label_file)}
    return len(splits - {None}) == 2 and not _is_shared(label_file)


def _is_shared(label_file: str) -> bool:
    return label_file.lower().endswith(".json")


def _folder_split(file: str) -> str | None:
    return _split_in(file.rpartition("/")[0])


@lru_cache
def _split_in(text: str, separator: str = "/") -> str | None:
    """Return the first split that is named, in its usual spelling: val for Valid or val2017."""
    matches = map(_SPLIT_WORD.fullmatch, re.split(separator, text.lower()))
    return next((match[1] for match in matches if match), None)


def _list_files(listing: Listing, index: ImageIndex) -> dict[str, str]:
    """Map each list to its split: those under ImageSets, or else the topmost train.txt and kin."""
    files = [file for file in listing.ending(".txt") if not _NOT_THE_SPLIT.search(file)]
    if in_sets := [file for file in files if _IMAGE_SETS.search(file)]:
        by_class = {f: s for f in in_sets if (s := _split_in("".join(stem(f).rsplit("_", 1)[1:])))}
        whole = {f: _split_in(stem(f)) or stem(f) for f in in_sets if f not in by_class}
        # VOC's lists by class, such as ship_val.txt, stand in where a split has no other.
        return whole | {f: split for f, split in by_class.items() if split not in whole.values()}
    lists = {f: split for f in files if (split := _split_in(stem(f))) and not index.find(stem(f))}
    top = min((file.count("/") for file in lists), default=0)
    return {file: split for file, split in lists.items() if file.count("/") == top}
