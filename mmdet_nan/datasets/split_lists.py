"""The split that a folder comes with: lists of images, or else the names of folders and files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from mmdet_nan.datasets.files import ImageIndex, Listing, read_text, stem
from mmdet_nan.datasets.records import Problem

_SPLIT_WORD = re.compile(r"(trainval|train|val|test)(?:ing|id|idation)?(?:[ _-]?(?:set|\d{4}))?")
_CLASS_FLAG = re.compile(r"\s+(-1|0|1)$")
_OTHER_TASKS = {"layout", "segmentation", "action"}


def read_lists(listing: Listing, index: ImageIndex) -> tuple[dict[str, list[str]], list[Problem]]:
    """Return the image files of each split that has a list, and the lines that name no image."""
    splits: dict[str, dict[str, None]] = defaultdict(dict)
    problems = []
    for file, split in _list_files(listing, index).items():
        for number, line in enumerate(read_text(listing.root / file).splitlines(), 1):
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
        by_file = (
            _first_split(re.split(r"[\W_]+", stem(file)))
            for file in files
            if file.lower().endswith(".json")
        )
        by_folder = (_first_split(file.split("/")[:-1]) for file in (image, *files))
        for split in sorted({*filter(None, by_file)}) or [*filter(None, by_folder)][:1]:
            splits[split].append(image)
    return dict(splits)


def split_name(word: str) -> str | None:
    """Return the usual name of a split for its spellings: "val" for "Valid" or "val2017"."""
    match = _SPLIT_WORD.fullmatch(word.lower())
    return match[1] if match else None


def _first_split(words: Iterable[str]) -> str | None:
    return next(filter(None, map(split_name, words)), None)


def _list_files(listing: Listing, index: ImageIndex) -> dict[str, str]:
    """Map each list to its split. VOC's lists by class stand in where a split has no other."""
    whole, by_class = {}, {}
    for file in listing.ending(".txt"):
        folders, name = set(file.lower().split("/")[:-1]), stem(file)
        if folders & _OTHER_TASKS:
            continue
        if (split := split_name(name)) and not index.find(name):
            whole[file] = split
        elif folders & {"imagesets", "imageset"} and name.lower() != "readme":
            if split := split_name(name.rpartition("_")[2]):
                by_class[file] = split
            else:
                whole[file] = name
    # Lists further down, such as folds kept beside the data, are not the folder's own split.
    depth: dict[str, int] = {}
    for file, split in whole.items():
        depth[split] = min(file.count("/"), depth.get(split, file.count("/")))
    whole = {file: split for file, split in whole.items() if file.count("/") == depth[split]}
    return whole | {file: split for file, split in by_class.items() if split not in depth}
