"""What `mmdet-nan check` finds out about a folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmdet_nan.datasets.folder import UNLABELLED, read_folder
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import HELD_OUT, DataPlan, settle_split
from mmdet_nan.datasets.records import Problem, Record
from mmdet_nan.datasets.scenes import Grouped, find_scenes
from mmdet_nan.errors import InputError


class Leak(NamedTuple):
    """A held-out image, and a training image of its scene."""

    split: str
    image: str
    train_image: str


@dataclass
class SplitCount:
    images: int
    scenes: int
    boxes: dict[str, int]


@dataclass
class Findings:
    """The contents and faults of a folder. Each usable, labelled image is counted once.

    Attributes:
        usable: Whether training would start.
        background: Images that are labelled as empty.
        splits: The split that training would use.
        box_sizes: By class, the least, median and greatest square root of box area, in pixels.
        leaks: Of the folder's own split.
    """

    usable: bool = False
    format: str | None = None
    images: int = 0
    background: int = 0
    unlabelled: int = 0
    scenes: int = 0
    boxes: dict[str, int] = field(default_factory=dict)
    splits: dict[str, SplitCount] = field(default_factory=dict)
    box_sizes: dict[str, dict[str, float]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_folder(
    root: str | Path, options: DataOptions, split_from: Path | None = None
) -> tuple[Findings, list[Record]]:
    """Read a folder as training would, and return what was found with the usable records."""
    findings, records = Findings(), []
    try:
        grouped = find_scenes(read_folder(root, options, split_from), options, split_from)
        records = list(grouped.folder.records.values())
        findings = _contents(grouped)
        _add_split(findings, grouped, settle_split(grouped, seed=0))
        findings.usable = options.skip_bad or not any(p.fatal for p in findings.problems)
    except InputError as error:
        findings.problems.append(Problem(".", str(error)))
    return findings, records


def _contents(grouped: Grouped) -> Findings:
    folder, records = grouped.folder, list(grouped.folder.records.values())
    sizes: dict[str, list[float]] = {name: [] for name in folder.classes}
    for record in records:
        for box in record.boxes:
            sizes[box.name].append(round(box.area**0.5, 1))
    return Findings(
        format=folder.label_format,
        images=len(records),
        background=sum(not record.boxes for record in records),
        unlabelled=sum(problem.cause == UNLABELLED for problem in folder.problems),
        scenes=len(set(grouped.scenes.values())),
        boxes=_count_boxes(records, folder.classes),
        box_sizes={
            name: {
                "min": min(sides),
                "median": round(float(np.median(sides)), 1),
                "max": max(sides),
            }
            for name, sides in sizes.items()
        },
        problems=sorted(folder.problems, key=lambda problem: not problem.fatal),
    )


def count_splits(grouped: Grouped, splits: dict[str, list[str]]) -> dict[str, SplitCount]:
    """Count the images, scenes and boxes by class of each split."""
    folder, classes = grouped.folder, grouped.folder.classes
    return {
        name: SplitCount(
            images=len(ids),
            scenes=len({grouped.scenes[id_] for id_ in ids}),
            boxes=_count_boxes([folder.records[id_] for id_ in ids], classes),
        )
        for name, ids in splits.items()
    }


def _add_split(findings: Findings, grouped: Grouped, plan: DataPlan) -> None:
    findings.splits = count_splits(grouped, plan.splits)
    about_problems = set(grouped.folder.summary()) - set(grouped.folder.notes)
    findings.notes = [note for note in plan.notes if note not in about_problems]
    trained = {plan.scenes[id_]: id_ for id_ in reversed(plan.splits["train"])}
    findings.leaks = [
        Leak(name, id_, trained[plan.scenes[id_]])
        for name in HELD_OUT
        if name in plan.splits and name in grouped.folder.splits
        for id_ in plan.leaked(name)
    ]


def _count_boxes(records: Sequence[Record], classes: Sequence[str]) -> dict[str, int]:
    counts = Counter(box.name for record in records for box in record.boxes)
    return {name: counts[name] for name in classes}
