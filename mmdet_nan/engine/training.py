"""Training a detector into a run folder."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dist import barrier, is_main_process

from mmdet_nan import DEFAULT_CONFIG
from mmdet_nan.datasets.folder import read_folder
from mmdet_nan.datasets.plan import DataPlan, plan_data
from mmdet_nan.engine.binding import (
    DEFAULT_ROOT,
    bind_data,
    data_source,
    fit_to_data,
    own_dataset,
)
from mmdet_nan.engine.config import differences, is_own_detector, load_config, sections
from mmdet_nan.engine.launch import launch
from mmdet_nan.engine.run import Run, RunRecord
from mmdet_nan.engine.runner import SonarRunner
from mmdet_nan.errors import InputError
from mmdet_nan.models.adversary import HISTOGRAM_EDGES, NoiseAdversary


def train(
    config: str | Path | Config = DEFAULT_CONFIG,
    data: str | Path | None = None,
    work_dir: str | Path | None = None,
    *,
    pretrained: str | None = None,
    splits: str | Path | None = None,
    data_options: Mapping[str, Any] | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    resume: bool = False,
    first_stage: Path | None = None,
    launcher: str = "none",
) -> Run:
    """Train, through both stages, and score the result on the validation split.

    Args:
        config: A file, the name of a shipped config, or one that `load_config` returned.
        data: The data folder. By default the config's.
        work_dir: The run folder. By default `work_dirs/` and the config's name.
        pretrained: A file, a Hugging Face name or "none", in place of the config's weights.
        splits: What `mmdet-nan split` wrote, in place of the folder's own split.
        data_options: Fields of `DataOptions`.
        resume: Go on from the last checkpoint in `work_dir`.
        first_stage: A checkpoint of the same run without noise modules, to go on from.
    """
    cfg = deepcopy(config) if isinstance(config, Config) else load_config(config, cfg_options)
    run = Run(Path(work_dir or cfg.get("work_dir") or Path("work_dirs", Path(cfg.filename).stem)))
    launch(cfg, launcher)
    resume = (resume or cfg.get("resume", False)) and bool(run.checkpoints)
    if not resume:
        _require_unused(run)
    if pretrained:
        _override_pretrained(cfg, pretrained)
    record, plan, notes = _settle_data(cfg, run, data, splits, data_options or {})
    cfg.work_dir, cfg.resume = str(run.folder), resume
    if resume:
        _require_same(run, cfg, record, plan)
        cfg.load_from = str(run.checkpoint)
    elif first_stage:
        cfg.load_from, cfg.resume = str(first_stage), True
    barrier()
    with run.in_use() if is_main_process() else nullcontext():
        if is_main_process() and not resume:
            run.start(record, plan)
        barrier()
        runner = SonarRunner.from_cfg(cfg)
        for note in notes:
            runner.logger.info(note)
        runner.train()
    if is_main_process():
        _save_variances(runner.detector, run)
    return run


def _settle_data(
    cfg: Config, run: Run, data: Any, splits: Any, options: Mapping[str, Any]
) -> tuple[RunRecord, DataPlan | None, list[str]]:
    """Check the data, settle the split, make the config follow them, and say how."""
    seed = cfg.setdefault("randomness", {"seed": 0}).get("seed")
    if not (source := data_source(cfg, "train", data, options)):
        return RunRecord(seed, None, None, {}), None, []
    root, reading = source
    trained = dict(own_dataset(cfg, "train"))
    if (earlier := trained.get("plan")) and Path(earlier).is_file() and not (data or splits):
        plan = DataPlan.load(earlier)  # The config is that of an earlier run.
    else:  # The split has a seed of its own, so that runs which differ in seed stay comparable.
        plan = plan_data(root, reading, split_from=splits)
    folder = read_folder(root, reading)
    plan, notes = fit_to_data(cfg, plan, folder, reading)
    for phase in ("train", "val", "test"):
        own_root = own_dataset(cfg, phase).get("data_root")
        apart = not data and own_root not in (None, DEFAULT_ROOT, trained.get("data_root"))
        if apart or own_dataset(cfg, phase).get("metainfo"):
            bind_data(cfg, phase, metainfo={"classes": plan.classes})
        if not apart:
            where = {"data_root": str(root), "plan": str(run.plan_file.resolve())}
            bind_data(cfg, phase, **where, options=asdict(reading))
    sizes = np.array([(record.width, record.height) for record in folder.records.values()])
    scale = np.median(sizes, 0).astype(int).tolist(), int(sizes.max())
    record = RunRecord(seed, str(root), list(plan.classes), asdict(reading), *scale)
    return record, plan, [*plan.notes, *notes]


def _override_pretrained(cfg: Config, source: str) -> None:
    scratch = source.lower() == "none"
    for section in sections(cfg.model):
        if isinstance(init := section.get("init_cfg"), dict) and init.get("type") == "Pretrained":
            section["init_cfg"] = None
        if scratch and "frozen_stages" in section:  # Random layers are of no use frozen.
            section["frozen_stages"] = -1
        if scratch and "requires_grad" in (section.get("norm_cfg") or {}):
            section["norm_cfg"]["requires_grad"] = True
    if is_own_detector(cfg):
        cfg.model.pretrained = None if scratch else source
        for section in sections(cfg.get("optim_wrapper")) if scratch else ():
            section.get("backbone", {}).pop("lr_mult", None)  # It has no knowledge to protect.
    elif not scratch:
        cfg.model.backbone.init_cfg = {"type": "Pretrained", "checkpoint": source}


def _require_unused(run: Run) -> None:
    """A folder may be empty, or hold a start that failed before its first checkpoint."""
    if any(run.folder.glob("*.pth")):
        raise InputError(f"{run.folder} holds a run. Pass --resume, or another --work-dir.")
    if not run.exists and any(run.folder.glob("*")):
        raise InputError(f"{run.folder} is not empty. Choose another --work-dir.")


def _require_same(run: Run, cfg: Config, record: RunRecord, plan: DataPlan | None) -> None:
    # Both are compared as stored, so that a tuple and a list of the same values are equal.
    before, now = (
        json.loads(json.dumps(c.to_dict(), default=str)) for c in (load_config(run.config), cfg)
    )
    changed = [
        name
        for part in (
            "model",
            "train_cfg",
            "optim_wrapper",
            "param_scheduler",
            "train_dataloader",
            "randomness",
        )
        for name in differences(before.get(part), now.get(part), part)
        if not name.endswith((".data_root", ".plan", ".num_workers", ".val_interval"))
    ]
    if run.record.classes != record.classes:
        changed.insert(0, "the classes")
    if (stored := run.plan) and plan and stored.splits != plan.splits:
        changed.insert(0, "the images or their split")
    if changed:
        raise InputError(
            f"Cannot resume {run.folder}, as this differs from what it began with: "
            f"{', '.join(changed[:5])}. Give the first settings again, or use a new folder."
        )


def _save_variances(model: torch.nn.Module, run: Run) -> None:
    counts: dict[str, Any] = {}
    for name, module in model.named_modules():
        if isinstance(module, NoiseAdversary):
            owner = "NAN" if name.startswith("roi_head") else "NB"
            counts[owner] = counts.get(owner, 0) + module.histogram
    if counts:
        lists = {owner: values.tolist() for owner, values in counts.items()}
        run.variances_file.write_text(json.dumps({"edges": HISTOGRAM_EDGES, "counts": lists}))
