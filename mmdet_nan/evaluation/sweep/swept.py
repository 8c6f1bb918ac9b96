"""What a sweep knows of one detector and the images it was tested on."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from mmengine.dataset import BaseDataset
from mmengine.runner import Runner

from mmdet_nan import __version__
from mmdet_nan.datasets.plan import DataPlan
from mmdet_nan.datasets.scenes import digest
from mmdet_nan.engine.run import Run
from mmdet_nan.errors import InputError

EXAMPLE_SCENES = 3


class Image(NamedTuple):
    """A test image. In a dataset without scenes, each image is its own."""

    key: str
    id: str
    scene: str


@dataclass(frozen=True)
class Swept:
    """One checkpoint on one split. A report pools several, of folds or seeds, under one name.

    Attributes:
        key: Its `Key.detector` in the store.
        size: The input size, in words.
        examples: Indices of the images that the report shows.
        origin: The checkpoint, the training seed, the data and the split, for the record.
        variances: The content of the run's `variances.json`, if it has one.
        notes: Cautions about the data.
    """

    key: str
    classes: tuple[str, ...]
    size: str
    images: list[Image]
    examples: list[int]
    origin: dict[str, Any]
    variances: dict[str, Any] | None
    notes: list[str]


def describe(runner: Runner, dataset: BaseDataset, size: str) -> Swept:
    """Identify the runner's loaded model and the dataset's images."""
    images, examples = [], {}
    shown: set[int] = set()
    for index in range(len(dataset)):
        info = dataset.get_data_info(index)
        name, instances = str(info.get("img_id", index)), info.get("instances", [])
        content = digest(Path(info["img_path"])), info.get("crop_window"), instances
        images.append(Image(_digest(content), name, scene := info.get("scene", name)))
        labels = {one["bbox_label"] for one in instances if not one.get("ignore_flag")}
        if labels and scene not in examples:  # Scenes that show a new class will sort first.
            examples[scene] = labels <= shown, index
            shown |= labels
    if not examples:
        raise InputError("The images to sweep have no labelled object, so there is no AP.")

    checkpoint = Path(runner.cfg.get("load_from") or "")
    run = Run(checkpoint.parent)
    variances = run.variances_file.is_file() and json.loads(run.variances_file.read_bytes())
    return Swept(
        key=_detector_key(runner),
        classes=tuple(dataset.metainfo["classes"]),
        size=size,
        images=images,
        examples=[index for _, index in sorted(examples.values())[:EXAMPLE_SCENES]],
        origin={
            "checkpoint": str(checkpoint),
            "training_seed": run.record.seed if run.exists else None,
            "data": dataset.data_root and str(dataset.data_root),
            "split": getattr(dataset, "split", None) or str(dataset.ann_file),
        },
        variances=variances or None,
        notes=_notes(dataset),
    )


def _detector_key(runner: Runner) -> str:
    weights = hashlib.sha256()
    for tensor in runner.model.state_dict().values():
        weights.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    loader = runner.cfg.test_dataloader
    settings = runner.cfg.model, loader.dataset.get("pipeline"), loader.get("batch_size")
    return _digest([__version__, weights.hexdigest(), settings, runner.test_loop.fp16])


def _notes(dataset: BaseDataset) -> list[str]:
    if not getattr(dataset, "plan", None):
        return []
    plan = DataPlan.load(dataset.plan)
    return [*plan.notes, *filter(None, [plan.leak_warning(dataset.split)])]


def _digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
