"""Arguments that mmdet's scripts have, and that mim passes on."""

import argparse
import os
from typing import Any

from mmdet_nan.errors import InputError


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    """Add `--cfg-options`."""
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override the config, as in train_cfg.max_iters=500 model.fast=False",
    )


def add_launcher(parser: argparse.ArgumentParser) -> None:
    """Add `--launcher`, and the rank that a launcher passes."""
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local-rank", "--local_rank", default="0", help=argparse.SUPPRESS)


def cfg_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the typed overrides, read as mmdet reads them."""
    from mmengine.config import DictAction

    parsed = argparse.Namespace()
    try:
        DictAction([], "options")(argparse.ArgumentParser(), parsed, args.cfg_options)
    except (ValueError, AssertionError) as error:
        typed = " ".join(args.cfg_options)
        raise InputError(f"--cfg-options takes KEY=VALUE pairs, not: {typed}") from error
    return parsed.options


def launcher(args: argparse.Namespace) -> str:
    """Return the launcher's name, and put the rank where torch looks for it."""
    os.environ.setdefault("LOCAL_RANK", args.local_rank)
    return args.launcher
