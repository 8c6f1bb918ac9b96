"""Grouping a folder's images into scenes, which a split must never divide."""

import hashlib
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from mmdet_nan.datasets.folder import Folder
from mmdet_nan.datasets.groups import read_groups
from mmdet_nan.datasets.matching.search import search_scenes
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.voc_writer import SCENES_FILE

DIGEST_BYTES = 2**18
SEARCH_LIMIT = 2000

# Roboflow names its augmented copies SOURCE_jpg.rf.HASH.
_ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}$")


class Grouped(NamedTuple):
    """A folder, less the images that would not decode, with the scene and digest of each id."""

    folder: Folder
    scenes: dict[str, str]
    digests: dict[str, str]


def find_scenes(
    folder: Folder, options: DataOptions, home: Path | None = None, splitting: bool = False
) -> Grouped:
    """Join copies of a file, the user's groups, and the scenes that are recorded or else found.

    Args:
        home: Where recorded scenes may lie. By default in the folder itself.
        splitting: A split will be made from the result, so the search is worth any wait.
    """
    table = (home or folder.root) / SCENES_FILE
    recorded = read_groups(table, folder)[0] if table.is_file() else {}
    given, notes = read_groups(Path(options.groups), folder) if options.groups else ({}, [])
    digests = {id_: digest(record.path) for id_, record in folder.records.items()}
    groupings: list[Mapping[str, Hashable]] = [recorded, given, digests]
    if options.scene_search is not False and not recorded.keys() >= digests.keys():
        groupings.append({i: m[1] for i in folder.records if (m := _ROBOFLOW_COPY.search(i))})
        files = {digests[id_]: record.path for id_, record in folder.records.items()}
        if splitting or is_worth_searching(len(files), options):
            found, damaged = search_scenes(files)
            folder = folder.without({i: damaged[k] for i, k in digests.items() if k in damaged})
            groupings.append({id_: found[digests[id_]] for id_ in folder.records})
        else:
            notes.append(
                f"With over {SEARCH_LIMIT:,} images, only copies of a file count as one scene, so "
                "leaks may be missed. --scene-search compares pixels, at about 50 ms an image."
            )
    scenes = merge_groups(list(folder.records), groupings)
    folder = replace(folder, notes=folder.notes + notes)
    return Grouped(folder, scenes, {id_: digests[id_] for id_ in scenes})


def is_worth_searching(images: int, options: DataOptions) -> bool:
    """Whether to search this many images for a report on leaks alone."""
    return images <= SEARCH_LIMIT if options.scene_search is None else options.scene_search


def scenes_shared(grouped: Grouped, others: Mapping[str, Path]) -> set[str]:
    """Return the scenes of a folder that other image files, given by digest, show too."""
    own = {key: grouped.folder.records[id_].path for id_, key in grouped.digests.items()}
    found, _ = search_scenes({**others, **own})
    shared = {found[key] for key in others if key in found}
    return {grouped.scenes[i] for i, key in grouped.digests.items() if found.get(key) in shared}


def digest(path: Path) -> str:
    """Identify a file by its content: its size and its middle 256 KB. Plans store the result."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - DIGEST_BYTES) // 2)
        return hashlib.sha256(b"%d:%b" % (size, file.read(DIGEST_BYTES))).hexdigest()[:16]


def merge_groups(ids: Sequence[str], groupings: Sequence[Mapping[str, Hashable]]) -> dict[str, str]:
    """Return each id's scene, named after its first id. Ids that any grouping joins are joined."""
    scenes = DisjointSet(ids)
    for grouping in groupings:
        first: dict[Hashable, str] = {}
        for id_ in ids:
            if id_ in grouping:
                scenes.merge(id_, first.setdefault(grouping[id_], id_))
    names: dict[str, str] = {}
    return {id_: names.setdefault(scenes[id_], id_) for id_ in ids}
