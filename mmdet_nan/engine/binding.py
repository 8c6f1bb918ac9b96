"""Pointing a config at a data folder, and sizing its heads for the classes there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmdet_nan.datasets.folder import Folder, read_folder
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import DataPlan, plan_data
from mmdet_nan.engine.config import sections
from mmdet_nan.engine.sizing import follow_data
from mmdet_nan.errors import InputError

DATASET = "SonarVOCDataset"
DEFAULT_ROOT = "data/sonar"
_STOCK_SOURCE = ("ann_file", "data_prefix", "filter_cfg", "img_subdir", "ann_subdir", "metainfo")


def own_datasets(cfg: Config, phase: str) -> list[Any]:
    """Return the `SonarVOCDataset` sections of "train", "val" or "test", also inside wrappers."""
    loader = cfg.get(f"{phase}_dataloader")
    return [part for part in sections(loader) if part.get("type") == DATASET]


def own_dataset(cfg: Config, phase: str) -> Any:
    """Return the first of `own_datasets`, or an empty section."""
    return next(iter(own_datasets(cfg, phase)), {})


def named_classes(dataset: Any) -> tuple[str, ...]:
    """Return the classes that a dataset's section fixes, if any."""
    classes = (dataset.get("metainfo") or {}).get("classes") or ()
    return (classes,) if isinstance(classes, str) else tuple(classes)


def data_source(
    cfg: Config, phase: str, data: str | Path | None, options: Mapping[str, Any]
) -> tuple[Path, DataOptions] | None:
    """Return the folder to read and how, or None where the config's own stock dataset is to serve.

    Args:
        data: The user's folder, which overrides the config's.
        options: The user's data options, which override the config's.
    """
    dataset = own_dataset(cfg, phase)
    if not (root := data or dataset.get("data_root")):
        return None
    if not Path(root).is_dir():
        raise InputError(
            f"There is no data folder {root}. Give yours with --data DIR (VOC, YOLO or COCO; SCTD "
            f"is a public set), or make a simulated one: mmdet-nan simulate {root}"
        )
    return Path(root).resolve(), DataOptions(**{**dataset.get("options", {}), **options})


def bind_data(cfg: Config, phase: str, **settings: Any) -> None:
    """Give one phase these dataset settings. A stock dataset gives way, but not its pipeline."""
    if not (loader := cfg.get(f"{phase}_dataloader")):
        return
    if any(step.get("with_mask") for step in sections(loader)):
        raise InputError("The config loads masks, and --data gives boxes only. Leave --data out.")
    if not own_datasets(cfg, phase):
        parts = [part for part in sections(loader) if part.keys() & _STOCK_SOURCE]
        for part in parts:
            pipeline = part.get("pipeline", [])
            part.clear()
            part.update(type=DATASET, pipeline=pipeline, test_mode=phase != "train")
            part.update(split="train" if phase == "train" else "val")
        if phase != "train":
            cfg[f"{phase}_evaluator"] = {"type": "SonarAPMetric"}
    for dataset in own_datasets(cfg, phase):
        dataset.update(settings)


def fit_heads(cfg: Config, classes: Sequence[str]) -> None:
    """Set `num_classes` in every head but the proposal network."""
    for name, part in cfg.model.items():
        for section in sections(part):
            if name != "rpn_head" and "num_classes" in section:
                section["num_classes"] = len(classes)


def fit_to_data(
    cfg: Config, plan: DataPlan, folder: Folder, reading: DataOptions
) -> tuple[DataPlan, list[str]]:
    """Fit the heads and sizes to the classes and the training images that the config asks for.

    Returns:
        The plan with those classes and images, and lines that tell the user of the sizes.
    """
    dataset = own_dataset(cfg, "train")
    trained = plan.choices.get(dataset.get("split", "train"), plan.splits["train"])
    classes = named_classes(dataset) or plan.classes
    fit_heads(cfg, classes)
    notes = follow_data(cfg, folder.select(trained, reading))
    return replace(plan, classes=classes, splits=plan.splits | {"train": trained}), notes


def bind_own_data(cfg: Config) -> None:
    """Fit a config that has not been through our commands to its data."""
    dataset = own_dataset(cfg, "train")
    if dataset and not dataset.get("plan") and (source := data_source(cfg, "train", None, {})):
        root, reading = source
        fit_to_data(cfg, plan_data(root, reading), read_folder(root, reading), reading)
