"""The scene search over a set of image files, with its result kept in the user's cache."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from platformdirs import user_cache_path
from scipy.cluster.hierarchy import DisjointSet
from tqdm import tqdm

from mmdet_nan.datasets.images import ImageError, read_image
from mmdet_nan.datasets.matching import candidates
from mmdet_nan.datasets.matching.overlap import same_after_shift, same_after_warp
from mmdet_nan.datasets.matching.views import View, overlays, thumbnail, view_of

THREADS = 4

Item = TypeVar("Item")
Result = TypeVar("Result")


class Found(NamedTuple):
    """By digest: a scene number for each readable file, and the fault of each other file."""

    scenes: dict[str, int]
    damaged: dict[str, str]


def search_scenes(files: Mapping[str, Path]) -> Found:
    """Group image files, given by digest, into scenes. Each is decoded, so damage shows here."""
    code = sorted(Path(__file__).parent.glob("*.py"))
    key = hashlib.sha256(b"".join([*map(Path.read_bytes, code), *map(str.encode, files)]))
    cache = user_cache_path("mmdet_nan") / f"scenes-{key.hexdigest()[:32]}.json"
    with suppress(OSError, ValueError, TypeError):
        return Found(json.loads(cache.read_bytes()), {})
    found = _search(files)
    if not found.damaged:
        with suppress(OSError):
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_text(json.dumps(found.scenes))
    return found


def group_thumbnails(thumbnails: Sequence[np.ndarray]) -> list[int]:
    """Return each thumbnail's scene, as the index of one of its members."""
    fixed = overlays(thumbnails)
    views = _map(lambda grey: view_of(grey, fixed.get(grey.shape)), thumbnails, "finding features")
    return _join(views) if len(views) > 1 else [0] * len(views)


def _search(files: Mapping[str, Path]) -> Found:
    read = dict(zip(files, _map(_read, list(files.values()), "reading images"), strict=True))
    damaged = {key: fault for key, fault in read.items() if isinstance(fault, str)}
    usable = {key: grey for key, grey in read.items() if not isinstance(grey, str)}
    return Found(dict(zip(usable, group_thumbnails([*usable.values()]), strict=True)), damaged)


def _read(path: Path) -> np.ndarray | str:
    try:
        return thumbnail(read_image(path))
    except ImageError as error:
        return error.cause


def _join(views: list[View]) -> list[int]:
    """Link all images, then one image for each scene: copies crowd a weaker match out."""
    scenes = DisjointSet(range(len(views)))
    _link(views, list(range(len(views))), scenes)
    for choose in (min, max):
        if 1 < scenes.n_subsets < 0.95 * len(views):  # Else there are few copies to crowd.
            _link(views, sorted(map(choose, scenes.subsets())), scenes)
    return [scenes[n] for n in range(len(views))]


def _link(views: list[View], chosen: list[int], scenes: DisjointSet) -> None:
    """Merge the scenes of those chosen views that overlap."""
    views = [views[n] for n in chosen]
    partners = zip(candidates.by_features(views), candidates.by_layout(views), strict=True)
    for n, (by_features, by_layout) in enumerate(_progress(partners, len(views), "matching")):
        for m, variant in [*by_features, *((m, None) for m in by_layout)]:
            if not scenes.connected(chosen[n], chosen[m]) and _is_same(views[n], views[m], variant):
                scenes.merge(chosen[n], chosen[m])


def _is_same(a: View, b: View, variant: int | None) -> bool:
    return same_after_shift(a, b) if variant is None else same_after_warp(a, b, variant)


def _map(function: Callable[[Item], Result], items: Sequence[Item], doing: str) -> list[Result]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(_progress(pool.map(function, items), len(items), doing))


def _progress(items: Iterable[Any], total: int, doing: str) -> Iterable[Any]:
    title = f"Scene search, {doing} (--no-scene-search skips it)"
    return tqdm(items, title, total, leave=False, delay=5, mininterval=1)
