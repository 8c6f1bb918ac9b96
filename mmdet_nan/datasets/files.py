"""Listing a data folder, and finding the image that a label or a list means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from mmdet_nan.datasets.images import IMAGE_SUFFIXES
from mmdet_nan.datasets.records import name_key
from mmdet_nan.errors import InputError

# Masks repeat the names of their images; the others are litter of archivers and file servers.
_IGNORED_FOLDER = re.compile(r"masks?|segmentation(class|object)\w*|__macosx|@eadir", re.I)
_IMAGE_FOLDERS = {"images", "jpegimages"}
_ROLE_FOLDERS = {*_IMAGE_FOLDERS, "annotations", "labels"}


class Listing:
    """The files under a folder, named by their relative paths with forward slashes.

    Two listings are equal while no file has changed, so one can be the key of a cache.
    """

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder.")
        self.root = root.absolute()
        self._stamps = tuple(_walk(str(root), "", frozenset()))
        self.images = self.ending(*IMAGE_SUFFIXES)

    def ending(self, *suffixes: str) -> list[str]:
        """Return the files with one of these lower-case suffixes, in any case."""
        return [file for file, *_ in self._stamps if file.lower().endswith(suffixes)]

    def __hash__(self) -> int:
        return hash(self.root)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listing) and vars(self) == vars(other)


class ImageIndex:
    """Finds images by name, whatever the case, the suffix or the folders in front of it."""

    def __init__(self, images: Iterable[str]) -> None:
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for image in images:
            for ending in _endings(without_suffix(image)):
                self._by_ending[ending].append(image)

    def find(self, name: str, near: str = "") -> list[str]:
        """Return the images that fit a name best: one, unless it is absent or ambiguous.

        Args:
            name: An id, a file name, or a path, which may be of another machine.
            near: The file that gave the name. Among namesakes, the one whose folders are most
                like its folders wins, so train/labels/1.txt means train/images/1.png.
        """
        name = name.strip().replace("\\", "/")
        bare = without_suffix(name) if name.lower().endswith(IMAGE_SUFFIXES) else name
        found = next(filter(None, map(self._by_ending.get, _endings(bare))), [])
        if not found and bare != name:  # The id itself ends like an image: "scan.png.jpg".
            found = self._by_ending.get(name_key(name), [])
        if len(found) <= 1:
            return found
        if name in found:
            return [name]
        wanted, leaf = _folders(near) | _folders(name), name.rpartition("/")[2]

        def fit(image: str) -> tuple[int, bool, int, bool]:
            folders = _folders(image)
            return (
                len(folders & wanted),
                leaf in (image.rpartition("/")[2], stem(image)),
                -len(folders - wanted - _IMAGE_FOLDERS),
                bool(folders & _IMAGE_FOLDERS),
            )

        best = max(map(fit, found))
        return [image for image in found if fit(image) == best]


def stem(file: str) -> str:
    """Like `Path.stem`, which is too slow to call many times for each image."""
    return without_suffix(file.rpartition("/")[2])


def without_suffix(file: str) -> str:
    return file.rpartition(".")[0] or file


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 file, with or without a byte order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _endings(path: str) -> Iterator[str]:
    """Yield a/b/1, b/1 and 1 for a/images/b/1: ever less of the path, without "images" and kin."""
    *folders, name = name_key(path).split("/")
    parts = [*(folder for folder in folders if folder not in _ROLE_FOLDERS), name]
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _folders(file: str) -> set[str]:
    return set(file.lower().split("/")[:-1])


def _walk(folder: str, prefix: str, parents: frozenset[str]) -> Iterator[tuple[str, int, int]]:
    """Yield name, size and time of each file, through links but not round in circles."""
    if (real := os.path.realpath(folder)) in parents:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            status = entry.stat(follow_symlinks=entry.is_file())
            yield prefix + entry.name, status.st_size, status.st_mtime_ns
        elif not _IGNORED_FOLDER.fullmatch(entry.name):
            yield from _walk(entry.path, f"{prefix}{entry.name}/", parents | {real})
