"""Train a detector on a folder of labelled images."""

import argparse

from mmdet_nan import DEFAULT_CONFIG
from mmdet_nan.cli import data_options, mim_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", nargs="?", default=DEFAULT_CONFIG, help="a file or a name (default: %(default)s)"
    )
    parser.add_argument("--data", metavar="DIR", help="the labelled images (default: data/sonar)")
    parser.add_argument("--work-dir", metavar="RUN", help="default: work_dirs/CONFIG")
    parser.add_argument(
        "--pretrained", metavar="FILE|none", help="weights to start from, in place of a download"
    )
    parser.add_argument("--splits", metavar="PATH", help="a split that `mmdet-nan split` wrote")
    parser.add_argument("--resume", action="store_true", help="go on from RUN's last checkpoint")
    data_options.add_arguments(parser)
    mim_options.add_cfg_options(parser)
    mim_options.add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    from mmengine.dist import is_main_process

    from mmdet_nan.engine.training import train

    trained = train(
        args.config,
        args.data,
        args.work_dir,
        pretrained=args.pretrained,
        splits=args.splits,
        data_options=data_options.given(args),
        cfg_options=mim_options.cfg_options(args),
        resume=args.resume,
        launcher=mim_options.launcher(args),
    )
    if is_main_process():
        print(f"The run is in {trained.folder}.")
