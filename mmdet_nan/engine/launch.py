"""Joining the other processes of a distributed run."""

import os

import torch
from mmengine.config import Config
from mmengine.dist import init_dist, is_distributed

from mmdet_nan.compat.devices import init_dist_on_cpu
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
        init_dist_on_cpu(launcher, **settings)
