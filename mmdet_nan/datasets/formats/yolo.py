"""YOLO text: a file for each image, a line for each object, and the class names elsewhere."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from mmdet_nan.datasets.files import ImageIndex, Listing, read_text, without_suffix
from mmdet_nan.datasets.formats.labels import Labels, number
from mmdet_nan.datasets.records import Box
from mmdet_nan.errors import InputError

_NAME_FILES = ("classes.txt", ".names", ".labels")


def read(listing: Listing, index: ImageIndex) -> Iterator[Labels]:
    """Yield the labels of each text file that is named after an image or lies among such files.

    Where no file names the classes, their numbers are their names.
    """
    files = [file for file in listing.ending(".txt") if not file.lower().endswith(_NAME_FILES)]
    images = {file: index.find(without_suffix(file), near=file) for file in files}
    label_folders = {file.rpartition("/")[0] for file in files if images[file]}
    if not label_folders:
        return
    names = _class_names(listing)
    for file in files:
        if not images[file] and file.rpartition("/")[0] not in label_folders:
            continue
        labels = Labels(file, images[file], relative=True)
        try:
            lines = enumerate(read_text(listing.root / file).splitlines(), 1)
            labels.boxes = [_box(line.split(), n, names) for n, line in lines if line.strip()]
        except (ValueError, OSError) as error:
            if not labels.images:  # A list or a README.
                continue
            labels.fault = str(error)
        yield labels


def _box(words: list[str], line: int, names: dict[int, str] | None) -> Box:
    """Read "class x y w h" about the centre, or "class x1 y1 x2 y2 ..." round an outline."""
    if len(words) < 5 or len(words) % 2 == 0:
        raise ValueError(f"line {line} has {len(words)} values, not the 5 of: class x y w h")
    label, *values = (number(word, f"a value on line {line}") for word in words)
    if not label.is_integer() or label < 0 or (names is not None and label not in names):
        raise ValueError(f"line {line} has class {words[0]}, which the list of names lacks")
    if max(values) > 2:
        raise ValueError(f"line {line} is in pixels, not in fractions of the image")
    name = str(int(label)) if names is None else names[int(label)]
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return Box(name, min(xs), min(ys), max(xs), max(ys))
    x, y, width, height = values
    return Box(name, x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _class_names(listing: Listing) -> dict[int, str] | None:
    files = listing.ending(".yaml", ".yml", *_NAME_FILES)
    found = {file: names for file in files if (names := _names_in(listing.root / file))}
    first = next(iter(found), "")
    for file, names in found.items():
        if names != found[first]:
            raise InputError(
                f"{first} and {file} in {listing.root} name different classes. Keep one of them."
            )
    return found.get(first)


def _names_in(path: Path) -> dict[int, str]:
    text = read_text(path)
    if path.name.lower().endswith(_NAME_FILES):
        return dict(enumerate(line.strip() for line in text.rstrip().splitlines()))
    try:
        # BaseLoader keeps names such as "no" and "007" as text, and builds no objects.
        settings = yaml.load(text, yaml.BaseLoader)
        names = settings.get("names", []) if isinstance(settings, dict) else []
        if isinstance(names, str):
            raise ValueError("`names` is not a list")
        numbered = names if isinstance(names, dict) else dict(enumerate(names))
        if not all(isinstance(name, str) for name in numbered.values()):
            raise ValueError("`names` holds something other than text")
        return {int(label): name.strip() for label, name in numbered.items()}
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"The class names in {path} cannot be read: {cause}") from error
