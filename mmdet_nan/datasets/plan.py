"""Settling which images train and which are scored, and recording it for later commands."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from mmdet_nan.datasets.folder import Folder, read_folder
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.records import Record
from mmdet_nan.datasets.scenes import (
    Grouped,
    digest,
    find_scenes,
    is_worth_searching,
    scenes_shared,
)
from mmdet_nan.datasets.splitting import split_scenes
from mmdet_nan.errors import InputError

PLAN_VERSION = 1
VAL_SHARE = 0.2
HELD_OUT = ("val", "test")


@dataclass(frozen=True)
class DataPlan:
    """The data of a run. It names images by id, so it holds wherever the folder is moved.

    Attributes:
        classes: The model's classes, in the order of its outputs.
        splits: Ids by split. A plan for training always has "train" and "val".
        scenes: Each id's scene.
        notes: Lines for the user: what was left out, and how the split came about.
        digests: A digest of each id's file, by which the run knows its data again.
        seen_scenes: For a folder other than the one trained on, its scenes that the model saw.
    """

    classes: tuple[str, ...]
    splits: dict[str, list[str]]
    scenes: dict[str, str]
    notes: list[str] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)
    seen_scenes: list[str] | None = None

    @property
    def choices(self) -> dict[str, list[str]]:
        """The ids under each name that a dataset may ask for: the splits, and "all"."""
        return {"all": list(self.scenes)} | self.splits

    def leaked(self, split: str) -> list[str]:
        """Return the ids of a split that share a scene with training."""
        trained = (self.scenes[id_] for id_ in self.splits.get("train", []))
        seen = set(trained if self.seen_scenes is None else self.seen_scenes)
        return [id_ for id_ in self.splits[split] if self.scenes[id_] in seen]

    def leaks(self, split: str) -> int:
        """Count the images of a split that share a scene with training."""
        return len(self.leaked(split))

    def leak_warning(self, split: str) -> str | None:
        """Return what a reader of this split's score must be told, if it leaks."""
        if split not in self.splits or not (leaks := self.leaks(split)):
            return None
        return (
            f"{leaks} of the {len(self.splits[split])} images in {split} share a scene with "
            "training, so the score partly measures memory. "
            "`mmdet-nan split` makes a split that does not leak."
        )

    def save(self, path: str | Path) -> None:
        content = json.dumps({"version": PLAN_VERSION, **asdict(self)}, indent=1)
        Path(path).write_text(content, encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> "DataPlan":
        try:
            content = json.loads(Path(path).read_bytes())
            if (version := content.pop("version")) > PLAN_VERSION:
                raise ValueError(f"it has version {version}; upgrade mmdet_nan")
            return cls(**content | {"classes": tuple(content["classes"])})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a split that this release can read: {error}"
            ) from error


def plan_data(
    root: str | Path, options: DataOptions, seed: int = 0, split_from: str | Path | None = None
) -> DataPlan:
    """Check a folder for training, and settle its split.

    Args:
        seed: Of the new split that a folder without its own gets.
        split_from: Lists to use instead of the folder's own, as `mmdet-nan split` writes them.
    """
    return settle_split(open_scenes(root, options, split_from, keep_split=True), seed)


def open_scenes(
    root: str | Path,
    options: DataOptions,
    split_from: str | Path | None = None,
    keep_split: bool = False,
) -> Grouped:
    """Read a folder and find its scenes, refusing faults before the search as well as after.

    Args:
        keep_split: The folder's own split will be used, if it has one.
    """
    lists = Path(split_from) if split_from else None
    folder = read_folder(root, options, lists)
    folder.refuse_faults(options)
    grouped = find_scenes(folder, options, lists, not (keep_split and "val" in _with_train(folder)))
    grouped.folder.refuse_faults(options)
    return grouped


def settle_split(grouped: Grouped, seed: int) -> DataPlan:
    """Keep the folder's own split, and make whichever of train and val it lacks."""
    folder = grouped.folder
    if not folder.classes:
        raise InputError(f"{folder.root} has no usable box, so there is nothing to learn.")
    splits, notes = _with_train(folder), folder.summary()
    if "val" not in splits:
        made, note = _make_val([folder.records[i] for i in splits["train"]], grouped.scenes, seed)
        splits |= made
        notes.append(note)
    if unused := len(folder.records.keys() - {id_ for ids in splits.values() for id_ in ids}):
        notes.append(f"Labelled images that are in no split are left out: {unused}.")
    for name, effect in (("train", "learnt"), ("val", "scored")):
        present = {box.name for id_ in splits[name] for box in folder.records[id_].boxes}
        if absent := [class_ for class_ in folder.classes if class_ not in present]:
            notes.append(f"{name} has no box of {', '.join(absent)}, which cannot be {effect}.")
    return DataPlan(folder.classes, splits, grouped.scenes, notes, grouped.digests)


def plan_test(
    root: str | Path,
    options: DataOptions,
    trained: DataPlan | None,
    split: str | None = None,
    trained_root: str | Path | None = None,
) -> tuple[DataPlan, str]:
    """Check a folder for scoring a model, and return a plan with the name of the split to score.

    The folder that the model was trained on keeps its recorded split, even after a move. Any
    other has its own: by default val, else test, else all. The split "all" is every image.

    Args:
        trained_root: Where the training data lay. While they are there, crops and other views of
            them in another folder count as leaks; otherwise only exact copies do.
    """
    folder = read_folder(root, options)
    folder.refuse_faults(options)
    if trained and len(_files_of(trained, folder)) > len(trained.digests) / 2:
        # Images added since training are each a scene of their own.
        plan = replace(trained, scenes={id_: id_ for id_ in folder.records} | trained.scenes)
    else:
        folder, scenes, digests = grouped = find_scenes(folder, options)
        seen = _seen_scenes(grouped, trained, trained_root, options) if trained else None
        classes = trained.classes if trained else folder.classes
        plan = DataPlan(classes, folder.splits, scenes, [], digests, seen)
    splits = plan.splits | {"all": list(folder.records)}
    split = split or next(name for name in ("val", "test", "all") if name in splits)
    if split not in splits:
        raise InputError(f"{root} has no split {split!r}. It has: {', '.join(splits)}.")
    listed = splits[split]
    folder = folder.known_to(plan.classes, listed)
    splits[split] = [record.id for record in folder.select(listed, options)]
    notes = folder.summary()
    if skipped := len(listed) - len(splits[split]):
        notes.append(f"Images of the split {split} that are not scored: {skipped}.")
    if split == "all":
        notes.append(f"Scoring all {len(splits[split])} images of the folder.")
    return replace(plan, splits=splits, notes=notes), split


def _with_train(folder: Folder) -> dict[str, list[str]]:
    """Without a train split, train on what other lists name, or else on all, less val and test."""
    if "train" in folder.splits:
        return dict(folder.splits)
    kept = {name: ids for name, ids in folder.splits.items() if name in HELD_OUT}
    held_out = {id_ for ids in kept.values() for id_ in ids}
    listed = {id_ for ids in folder.splits.values() for id_ in ids} - held_out
    if rest := listed or folder.records.keys() - held_out:
        return {"train": sorted(rest)} | kept
    return {"train": sorted(folder.records)}


def _make_val(
    records: list[Record], scenes: dict[str, str], seed: int
) -> tuple[dict[str, list[str]], str]:
    """Return train and val with a note. One scene is divided by image, and so counts as leaked."""
    shares, ids = {"train": 1 - VAL_SHARE, "val": VAL_SHARE}, [record.id for record in records]
    largest = max(Counter(scenes[id_] for id_ in ids).values())
    advice = "If the scenes are wrong, give your own: --groups CSV --no-scene-search."
    if largest == len(ids):
        by_image = {id_: id_ for id_ in ids}
        made = (
            split_scenes(records, by_image, shares, seed) if ids[1:] else dict.fromkeys(shares, ids)
        )
        return made, f"All images show one scene, so val can only measure memory. {advice}"
    made = split_scenes(records, scenes, shares, seed)
    note = (
        f"The data have no train and val split, so one was made by scene with seed {seed}: "
        f"train {len(made['train'])}, val {len(made['val'])}."
    )
    if largest > shares["train"] * len(ids):
        note += f" One scene holds {largest} of the images. {advice}"
    return made, note


def _files_of(trained: DataPlan, folder: Folder) -> dict[str, Path]:
    """Return the run's files that are here, by content: ids such as 000001 recur by chance."""
    here = {id_: folder.records[id_].path for id_ in trained.digests if id_ in folder.records}
    return {id_: path for id_, path in here.items() if digest(path) == trained.digests[id_]}


def _seen_scenes(
    grouped: Grouped, trained: DataPlan, trained_root: str | Path | None, options: DataOptions
) -> list[str]:
    seen = {trained.digests[id_]: id_ for id_ in trained.leaked("train")}
    scenes = {grouped.scenes[id_] for id_, key in grouped.digests.items() if key in seen}
    if trained_root and is_worth_searching(len(seen) + len(grouped.digests), options):
        with suppress(InputError):  # The training data have moved.
            files = _files_of(trained, read_folder(trained_root, options))
            scenes |= scenes_shared(grouped, {k: files[i] for k, i in seen.items() if i in files})
    return sorted(scenes)
