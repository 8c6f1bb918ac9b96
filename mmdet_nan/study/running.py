"""Carrying a study out. Every step finds what an earlier call has finished, and keeps it."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from mmdet_nan.benchmark.probe import step_seconds
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.plan import open_scenes, settle_split
from mmdet_nan.datasets.records import Record
from mmdet_nan.datasets.split_writer import make_splits, write_splits
from mmdet_nan.engine.training import train
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.report.results import Results
from mmdet_nan.evaluation.report.writing import write_report
from mmdet_nan.evaluation.sweep.runs import check_levels, predict
from mmdet_nan.evaluation.sweep.store import STORE_FILE, Store
from mmdet_nan.evaluation.sweep.swept import Swept
from mmdet_nan.study.definition import Study
from mmdet_nan.study.jobs import Job, digest, plan_jobs
from mmdet_nan.study.summary import write_seeds, write_summary
from mmdet_nan.study.workers import workers


def run_study(
    study: Study,
    data: str | Path,
    out: str | Path,
    *,
    pretrained: str | None = None,
    data_options: Mapping[str, Any] | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    at_once: int = 1,
) -> Results:
    """Train and sweep every row, and write the report of their pooled predictions into `out`.

    Args:
        at_once: How many trainings run side by side, in processes that share out the cores.
    """
    out = Path(out)
    study.configs(cfg_options)  # Find a typo before the scene search.
    check_levels(study.protocol)
    if not (out / STORE_FILE).exists() and any(out.glob("*")):
        raise InputError(f"{out} is not empty, and is not a study. Name another folder.")
    conditions = len(study.protocol.conditions)
    folds, training = _write_folds(study, data, out, DataOptions(**data_options or {}))
    configs = study.configs(cfg_options, training)
    jobs = [
        job for fold in folds for seed in study.seeds for job in plan_jobs(configs, fold, seed, out)
    ]
    jobs.sort(key=lambda job: bool(job.row))  # Shared stages come first.
    left = f"{_estimate(jobs, folds, conditions)}{', if run one at a time' * (at_once > 1)}"
    print(f"{len(jobs)} trainings. Estimated time left: {left}.")

    def carry_out(number: int, job: Job) -> Swept | None:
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
        return predict(job.run.folder, job.row, out, study.protocol, data=data) if job.row else None

    calls = [partial(carry_out, *numbered) for numbered in enumerate(jobs, 1)]
    stages = sum(not job.row for job in jobs)
    swept: dict[str, list[Swept]] = defaultdict(list)
    with workers(at_once) as side_by_side:
        parts = side_by_side(calls[:stages]) + side_by_side(calls[stages:])
    for job, part in zip(jobs, parts, strict=True):
        if job.row and part:
            swept[job.row].append(part)
    results = write_report(swept, study.protocol, out)
    write_summary(results, study, out)
    write_seeds(swept, study, out)
    return results


def _write_folds(
    study: Study, data: str | Path, out: Path, options: DataOptions
) -> tuple[dict[Path, int], list[Record]]:
    """Return the folder of each fold to run with how many images it tests, and training images.

    Those are the first fold's. All folds are sized by them, so that they can be pooled.
    """
    grouped = open_scenes(data, options, keep_split=not study.folds)
    if study.folds:
        splits = make_splits(grouped, 0, folds=study.folds)
    else:
        splits = {"own": settle_split(grouped, 0).splits}
    Store(out).close()
    stamp = out / "folds" / "digest"
    if stamp.exists() and stamp.read_text() != digest(splits):
        raise InputError(f"{out} holds a study of other images or folds. Name another folder.")
    write_splits(out / "folds", splits, grouped.scenes)
    stamp.write_text(digest(splits))
    chosen = [f"fold{number}" for number in study.only_folds] or splits
    training = grouped.folder.select(next(iter(splits.values()))["train"], options)
    return {out / "folds" / name: len(splits[name]["val"]) for name in chosen}, training


def _estimate(jobs: list[Job], folds: Mapping[Path, int], conditions: int) -> timedelta:
    """Time a step of each model, and multiply by what is left to train and to test."""
    steps: dict[str, tuple[float, float]] = {}
    seconds = 0.0
    for job in jobs:
        if left := job.iterations_left:
            if (key := digest(job.cfg.to_dict()["model"])) not in steps:
                steps[key] = step_seconds(job.cfg)
            training, prediction = steps[key]
            seconds += left * training + bool(job.row) * folds[job.fold] * conditions * prediction
    return timedelta(seconds=round(seconds))
