"""Carrying a study out. Every step finds what an earlier call has finished, and keeps it."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmdet_nan.benchmark.probe import step_seconds
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import open_scenes, settle_split
from mmdet_nan.datasets.split_writer import make_splits, write_splits
from mmdet_nan.engine.config import without_noise
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.schedule import plain_iterations
from mmdet_nan.engine.training import train
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.report.results import Results, score_models
from mmdet_nan.evaluation.report.writing import write_report
from mmdet_nan.evaluation.sweep.protocol import CLEAN
from mmdet_nan.evaluation.sweep.runs import predict
from mmdet_nan.evaluation.sweep.store import STORE_FILE, Store
from mmdet_nan.evaluation.sweep.swept import Swept
from mmdet_nan.study.definition import Study
from mmdet_nan.tables import write_table


@dataclass(frozen=True)
class Job:
    """One training run.

    Attributes:
        row: Its row's name, or None for a first stage that several rows share.
        first_stage: The shared first stage that it goes on from, if any.
    """

    row: str | None
    cfg: Config
    fold: Path
    run: Run
    first_stage: Run | None = None

    @property
    def iterations_left(self) -> int:
        loop = self.cfg.train_cfg
        plain = plain_iterations(loop.max_iters, loop.get("plain_share", 0))
        done = max(self.run.iterations, plain if self.first_stage else 0)
        return max(0, (loop.max_iters if self.row else plain) - done)


def run_study(
    study: Study,
    data: str | Path,
    out: str | Path,
    *,
    pretrained: str | None = None,
    data_options: Mapping[str, Any] | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> Results:
    """Train and sweep every row, and write the report of their pooled predictions into `out`."""
    out, configs = Path(out), study.configs(cfg_options)
    if not (out / STORE_FILE).exists() and any(out.glob("*")):
        raise InputError(f"{out} is not empty, and is not a study. Name another folder.")
    conditions = len(study.protocol.conditions)
    folds = _write_folds(study, data, out, DataOptions(**data_options or {}))
    jobs = [
        job for fold in folds for seed in study.seeds for job in _jobs(configs, fold, seed, out)
    ]
    print(f"{len(jobs)} trainings. Estimated time left: {_estimate(jobs, folds, conditions)}.")

    swept: dict[str, list[Swept]] = defaultdict(list)
    for number, job in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {job.run.folder}")
        train(
            job.cfg,
            data,
            job.run.folder,
            pretrained=pretrained,
            splits=job.fold,
            data_options=data_options,
            resume=True,
            first_stage=job.first_stage.checkpoint if job.first_stage else None,
        )
        if job.row:
            swept[job.row].append(predict(job.run.folder, job.row, out, study.protocol, data=data))
    _write_seeds(swept, study, out)
    return write_report(swept, study.protocol, out)


def _write_folds(
    study: Study, data: str | Path, out: Path, options: DataOptions
) -> dict[Path, int]:
    """Return the folder of each fold to run, and how many images it tests."""
    grouped = open_scenes(data, options, keep_split=not study.folds)
    if study.folds:
        splits = make_splits(grouped, 0, folds=study.folds)
    else:
        splits = {"own": settle_split(grouped, 0).splits}
    Store(out).close()
    stamp = out / "folds" / "digest"
    if stamp.exists() and stamp.read_text() != _digest(splits):
        raise InputError(f"{out} holds a study of other images or folds. Name another folder.")
    write_splits(out / "folds", splits, grouped.scenes)
    stamp.write_text(_digest(splits))
    chosen = [f"fold{number}" for number in study.only_folds] or splits
    return {out / "folds" / name: len(splits[name]["val"]) for name in chosen}


def _jobs(configs: Mapping[str, Config], fold: Path, seed: int, out: Path) -> list[Job]:
    """Return the runs of one fold and seed. Rows that are alike without noise share a stage."""
    home = out / "runs" / f"{fold.name}-seed{seed}"
    seeded = deepcopy(dict(configs))
    for cfg in seeded.values():
        cfg.randomness = {**cfg.get("randomness", {}), "seed": seed}
    stages = {row: _first_stage(cfg) for row, cfg in seeded.items()}
    keys = {
        row: _digest({k: v for k, v in stage.to_dict().items() if not k.startswith("_")})
        for row, stage in stages.items()
    }
    uses = Counter(keys.values())

    jobs, shared = [], {}
    for row, cfg in seeded.items():
        key = keys[row]
        if uses[key] > 1 and key not in shared:
            stage = Job(None, stages[row], fold, Run(home / f"first-stage-{key}"))
            if stage.iterations_left or stage.run.checkpoints:
                jobs.append(stage)
                shared[key] = stage.run
        name = f"{re.sub(r'[^a-z0-9]+', '-', row.lower())[:40]}-{_digest(row)[:4]}"
        jobs.append(Job(row, cfg, fold, Run(home / name), shared.get(key)))
    return jobs


def _first_stage(cfg: Config) -> Config:
    stage = deepcopy(cfg)
    stage.model, stage.train_cfg.first_stage_only = without_noise(cfg.to_dict()["model"]), True
    return stage


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:8]


def _estimate(jobs: list[Job], folds: Mapping[Path, int], conditions: int) -> timedelta:
    """Time a step of each model, and multiply by what is left to train and to test."""
    steps: dict[str, tuple[float, float]] = {}
    seconds = 0.0
    for job in jobs:
        if left := job.iterations_left:
            if (key := _digest(job.cfg.to_dict()["model"])) not in steps:
                steps[key] = step_seconds(job.cfg)
            training, prediction = steps[key]
            seconds += left * training + bool(job.row) * folds[job.fold] * conditions * prediction
    return timedelta(seconds=round(seconds))


def _write_seeds(swept: Mapping[str, list[Swept]], study: Study, out: Path) -> None:
    """Write each seed's own figures, whose spread the report's intervals leave out."""
    rows = []
    with closing(Store(out)) as store:
        for seed in study.seeds:
            own = {
                row: [part for part in parts if part.origin["training_seed"] == seed]
                for row, parts in swept.items()
            }
            for model in score_models(own, study.protocol, store).models:
                figures = model.scores[CLEAN].mean.value, model.mpc.value
                rows.append([model.name, seed, *(round(value, 2) for value in figures)])
    write_table(out / "seeds.csv", ["model", "seed", "mAP", "mPC"], rows)
