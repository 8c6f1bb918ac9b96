"""The trainings that make up a study."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmdet_nan.engine.config import without_noise
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.schedule import plain_iterations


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


def plan_jobs(configs: Mapping[str, Config], fold: Path, seed: int, out: Path) -> list[Job]:
    """Return the runs of one fold and seed.

    Rows that are alike without noise share a stage, which only a row without a checkpoint needs.
    """
    home = out / "runs" / f"{fold.name}-seed{seed}"
    seeded = deepcopy(dict(configs))
    for cfg in seeded.values():
        cfg.randomness = {**cfg.get("randomness", {}), "seed": seed}
    stages = {row: _first_stage(cfg) for row, cfg in seeded.items()}
    keys = {
        row: digest({k: v for k, v in stage.to_dict().items() if not k.startswith("_")})
        for row, stage in stages.items()
    }
    uses = Counter(keys.values())

    jobs, shared = [], {}
    for row, cfg in seeded.items():
        name = f"{re.sub(r'[^a-z0-9]+', '-', row.lower())[:40]}-{digest(row)[:4]}"
        key, run = keys[row], Run(home / name)
        # An optimiser with a group for each parameter cannot take in those of noise modules.
        shares = uses[key] > 1 and not cfg.optim_wrapper.get("paramwise_cfg")
        if shares and key not in shared and not run.checkpoints:
            stage = Job(None, stages[row], fold, Run(home / f"first-stage-{key}"))
            if stage.iterations_left or stage.run.checkpoints:
                jobs.append(stage)
                shared[key] = stage.run
        jobs.append(Job(row, cfg, fold, run, shared.get(key)))
    return jobs


def _first_stage(cfg: Config) -> Config:
    stage = deepcopy(cfg)
    stage.model, stage.train_cfg.first_stage_only = without_noise(cfg.to_dict()["model"]), True
    return stage


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:8]
