"""Settling which images train and which are scored, and recording it for later commands."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from mmdet_nan.datasets.folder import Folder, read_folder, refuse_unseen
from mmdet_nan.datasets.groups import read_groups
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.scenes import digest, merge_groups, search_scenes
from mmdet_nan.datasets.splitting import split_scenes
from mmdet_nan.datasets.voc_writer import SCENES_FILE
from mmdet_nan.errors import InputError

PLAN_VERSION = 1
VAL_SHARE = 0.2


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

    def leaked(self, split: str) -> list[str]:
        """Return the ids of a split that share a scene with training."""
        trained = (self.scenes[id_] for id_ in self.splits.get("train", []))
        seen = set(trained if self.seen_scenes is None else self.seen_scenes)
        return [id_ for id_ in self.splits[split] if self.scenes[id_] in seen]

    def leaks(self, split: str) -> int:
        """Count the images of a split that share a scene with training."""
        return len(self.leaked(split))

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
    folder, whole = survey_folder(root, options, split_from)
    folder.refuse_faults(options)
    return settle_split(folder, whole, seed)


def plan_test(
    root: str | Path, options: DataOptions, trained: DataPlan | None, split: str | None = None
) -> tuple[DataPlan, str]:
    """Check a folder for scoring a model, and return a plan with the name of the split to score.

    The folder that the model was trained on keeps its recorded split, even after a move. Any
    other has its own: by default val, else test, else all. The split "all" is every image.
    """
    folder = read_folder(root, options)
    if trained and _is_same_data(folder, trained):
        plan = _recorded_plan(folder, trained)
    else:
        folder, plan = _find_scenes(folder, options, folder.root)
        plan = replace(plan, splits=folder.splits, seen_scenes=_seen_scenes(plan, trained))
    splits = plan.splits | {"all": list(plan.scenes)}
    split = split or next(name for name in ("val", "test", "all") if name in splits)
    if split not in splits:
        raise InputError(f"{root} has no split {split!r}. It has: {', '.join(splits)}.")
    classes = trained.classes if trained else folder.classes
    folder = refuse_unseen(folder, [i for i in splits[split] if i in folder.records], classes)
    listed, notes = splits[split], _folder_notes(folder)
    splits[split] = [record.id for record in folder.select(listed, options)]
    if skipped := len(listed) - len(splits[split]):
        notes.append(f"{skipped} images of the split {split} are not scored.")
    return replace(plan, classes=classes, splits=splits, notes=notes), split


def survey_folder(
    root: str | Path, options: DataOptions, split_from: str | Path | None = None
) -> tuple[Folder, DataPlan]:
    """Read a folder and find its scenes. The plan has no split yet; faults are not raised."""
    folder = read_folder(root, options)
    if split_from:
        folder = folder.with_lists(Path(split_from))
    return _find_scenes(folder, options, Path(split_from or root))


def settle_split(folder: Folder, whole: DataPlan, seed: int) -> DataPlan:
    """Keep the folder's own split, and make whichever of train and val it lacks."""
    if not folder.classes:
        raise InputError(f"{folder.root} has no usable box, so there is nothing to learn.")
    splits, notes = dict(folder.splits), _folder_notes(folder)
    if "train" not in splits:
        held_out = {id_ for name in ("val", "test") for id_ in splits.get(name, [])}
        listed = [id_ for ids in splits.values() for id_ in ids if id_ not in held_out]
        rest = [id_ for id_ in dict.fromkeys(listed or folder.records) if id_ not in held_out]
        kept = {name: splits[name] for name in ("val", "test") if name in splits}
        splits = {"train": rest} | kept if rest else {"train": list(folder.records)}
    if "val" not in splits:
        pool = [folder.records[id_] for id_ in splits["train"]]
        splits |= split_scenes(pool, whole.scenes, {"train": 1 - VAL_SHARE, "val": VAL_SHARE}, seed)
        notes.append(
            f"The data have no train and val split, so one was made by scene with seed {seed}: "
            f"{len(splits['train'])} images train and {len(splits['val'])} validate."
        )
    if unused := len(folder.records.keys() - {id_ for ids in splits.values() for id_ in ids}):
        notes.append(f"{unused} labelled images are in no split and are left out.")
    for name, effect in (("train", "cannot be learnt"), ("val", "cannot be scored")):
        present = {box.name for id_ in splits[name] for box in folder.records[id_].boxes}
        if absent := [class_ for class_ in folder.classes if class_ not in present]:
            notes.append(f"{name} has no box of {', '.join(absent)}, which {effect}.")
    return replace(whole, splits=splits, notes=notes)


def _find_scenes(folder: Folder, options: DataOptions, home: Path) -> tuple[Folder, DataPlan]:
    """Join the user's groups, copies, and the scenes that are recorded in `home` or else found."""
    recorded: dict[str, str] = {}
    given: dict[str, str] = {}
    notes: list[str] = []
    if (home / SCENES_FILE).is_file():
        recorded, _ = read_groups(home / SCENES_FILE, folder)
    if options.groups:
        given, notes = read_groups(Path(options.groups), folder)
    paths = {id_: record.path for id_, record in folder.records.items()}
    digests = {id_: digest(path) for id_, path in paths.items()}
    search = options.scene_search and not recorded.keys() >= paths.keys()
    found, damaged = search_scenes(paths) if search else ({}, {})
    folder = replace(folder.without(damaged), notes=folder.notes + notes)
    scenes = merge_groups(list(folder.records), recorded, given, digests, found)
    return folder, DataPlan(folder.classes, {}, scenes, digests={i: digests[i] for i in scenes})


def _is_same_data(folder: Folder, trained: DataPlan) -> bool:
    """Ids such as 000001 recur by chance, so most of the run's files must be here by content."""
    here = {id_: folder.records[id_].path for id_ in trained.digests if id_ in folder.records}
    same = sum(digest(path) == trained.digests[id_] for id_, path in here.items())
    return same > len(trained.digests) / 2


def _recorded_plan(folder: Folder, trained: DataPlan) -> DataPlan:
    """Images added since training are each a scene of their own."""
    return replace(trained, scenes={id_: id_ for id_ in folder.records} | trained.scenes)


def _seen_scenes(plan: DataPlan, trained: DataPlan | None) -> list[str] | None:
    if trained is None:
        return None
    seen = {trained.digests.get(id_) for id_ in trained.leaked("train")}
    return sorted({plan.scenes[id_] for id_, file in plan.digests.items() if file in seen})


def _folder_notes(folder: Folder) -> list[str]:
    """Sum the problems up: skipped files in one line, and a line for each kind of warning."""
    notes = list(folder.notes)
    if faults := [problem for problem in folder.problems if problem.fatal]:
        notes.append(f"Skipped {len(faults)} faults; `mmdet-nan check` lists them.")
    warnings = [problem for problem in folder.problems if not problem.fatal]
    example = {problem.cause: problem.file for problem in reversed(warnings)}
    for cause, count in Counter(problem.cause for problem in warnings).items():
        others = f" The same holds for {count - 1} more." if count > 1 else ""
        notes.append(f"{example[cause]} {cause}.{others}")
    return notes
