"""Joining the other processes of a distributed run."""

import os

import torch
from mmengine.config import Config
from mmengine.dist import init_dist, is_distributed

from mmdet_nan.errors import InputError


def launch(cfg: Config, launcher: str) -> None:
    """Join before the runner would, since the ranks must agree on the run folder first."""
    cfg.launcher = launcher
    if launcher == "none" or is_distributed():
        return
    if launcher == "pytorch" and "RANK" not in os.environ:
        raise InputError("--launcher pytorch needs a launcher: run this through mim or torchrun.")
    settings = dict(cfg.get("env_cfg", {}).get("dist_cfg", {}))
    if torch.cuda.is_available():
        init_dist(launcher, **settings)
    else:  # mmengine's own set-up selects a GPU whatever the backend.
        torch.distributed.init_process_group("gloo")
