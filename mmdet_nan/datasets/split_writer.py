"""What `mmdet-nan split` makes and writes: lists of a new split or of folds, and the crops."""

from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from mmdet_nan.datasets.crops import crops_of, cut
from mmdet_nan.datasets.images import read_image
from mmdet_nan.datasets.scenes import Grouped
from mmdet_nan.datasets.splitting import split_scenes
from mmdet_nan.datasets.voc_writer import write_example, write_lists, write_scenes
from mmdet_nan.errors import InputError

Split = dict[str, list[str]]


def make_splits(
    grouped: Grouped, val: float, test: float = 0, folds: int | None = None, seed: int = 0
) -> dict[str, Split]:
    """Divide all labelled images afresh, and return each split by the name of its subfolder.

    That is "" for a single split, and fold1, fold2, ... for folds, which share one test split.

    Args:
        val: The share that validates. Folds have equal shares instead.
        test: The share that is held out of both training and validation.
    """
    if folds is not None and folds < 2:
        raise InputError(f"Cross-validation needs 2 folds or more, not {folds}.")
    if not (0 <= test < 1 and (folds or 0 < val < 1 - test)):
        raise InputError(
            "The val and test shares are fractions, such as 0.2, that add up to below 1."
        )
    if folds:
        shares = {f"fold{n}": (1 - test) / folds for n in range(1, folds + 1)}
    else:
        shares = {"train": 1 - val - test, "val": val}
    held_out = {"test": test} if test else {}
    parts = split_scenes(grouped.folder.records.values(), grouped.scenes, shares | held_out, seed)
    if not folds:
        return {"": parts}
    return {
        fold: {
            "train": sorted(id_ for other in shares if other != fold for id_ in parts[other]),
            "val": parts[fold],
            **{name: parts[name] for name in held_out},
        }
        for fold in shares
    }


def write_splits(out: Path, splits: Mapping[str, Split], scenes: Mapping[str, str]) -> None:
    """Write each split's lists with the scenes beside them, so that training need not search."""
    for name, split in splits.items():
        write_lists(out / name, split)
        write_scenes(out / name, scenes)


def write_crops(out: Path, grouped: Grouped, splits: Mapping[str, Split], count: int) -> None:
    """Write a VOC folder of the paper's crops. Each has the split and the scene of its source."""
    crop_ids: dict[str, list[str]] = {}
    for record in tqdm(grouped.folder.records.values(), "Cropping", leave=False, delay=1):
        image, crops = read_image(record.path), list(crops_of(record, count))
        crop_ids[record.id] = [crop.id for crop in crops]
        for crop in crops:
            write_example(out, crop.id, cut(image, crop.window), crop.boxes)
    scenes = {crop: grouped.scenes[id_] for id_, crops in crop_ids.items() for crop in crops}
    write_scenes(out, scenes)
    for name, split in splits.items():
        lists = {part: [c for id_ in ids for c in crop_ids[id_]] for part, ids in split.items()}
        if name:
            write_splits(out, {name: lists}, scenes)
        else:
            write_lists(out / "ImageSets" / "Main", lists)
