"""Joining the other processes of a distributed run."""

import os
from unittest.mock import patch

import torch
from mmengine.config import Config
from mmengine.dist import init_dist, is_distributed

from mmdet_nan.errors import InputError

# The variable that each launcher sets, and the program that it is.
_LAUNCHERS = {
    "pytorch": ("RANK", "torchrun"),
    "slurm": ("SLURM_PROCID", "srun"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "mpirun"),
}


def launch(cfg: Config, launcher: str) -> None:
    """Join before the runner would, since the ranks must agree on the run folder first."""
    cfg.launcher = launcher
    if launcher == "none" or is_distributed():
        return
    variable, program = _LAUNCHERS[launcher]
    if variable not in os.environ:
        raise InputError(f"--launcher {launcher} needs a launcher: run this through {program}.")
    settings = dict(cfg.get("env_cfg", {}).get("dist_cfg", {}))
    if torch.cuda.is_available():
        init_dist(launcher, **settings)
    else:
        with patch("torch.cuda.set_device"):  # mmengine selects a GPU whatever the backend.
            init_dist(launcher, **settings | {"backend": "gloo"})
