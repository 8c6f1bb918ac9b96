"""Grouping images into scenes, which a split must never divide."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

DIGEST_BYTES = 2**18


def digest(path: Path) -> str:
    """Identify a file by its content: its size and its middle 256 KB. Plans store the result."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(0, size - DIGEST_BYTES) // 2)
        return hashlib.sha256(b"%d:%b" % (size, file.read(DIGEST_BYTES))).hexdigest()[:16]


def search_scenes(paths: Mapping[str, Path]) -> tuple[dict[str, str], dict[str, str]]:
    return {}, {}


def merge_groups(ids: Sequence[str], *groupings: Mapping[str, Hashable]) -> dict[str, str]:
    """Return each id's scene, named after its first id. Ids that any grouping joins are joined."""
    scenes = DisjointSet(ids)
    for grouping in groupings:
        first: dict[Hashable, str] = {}
        for id_ in ids:
            if id_ in grouping:
                scenes.merge(id_, first.setdefault(grouping[id_], id_))
    names: dict[str, str] = {}
    return {id_: names.setdefault(scenes[id_], id_) for id_ in ids}
