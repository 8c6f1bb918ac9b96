"""Score a trained detector on labelled images."""

import argparse

from mmdet_nan.cli import data_options, mim_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="RUN|CONFIG", help="a run folder, or a config")
    parser.add_argument("checkpoint", nargs="?", help="default: the run's latest")
    parser.add_argument("--data", metavar="DIR", help="default: the run's own")
    parser.add_argument("--split", metavar="NAME", help="a split's name, or all (default: val)")
    parser.add_argument("--work-dir", metavar="DIR", help="keep the log and the metrics here")
    data_options.add_arguments(parser)
    mim_options.add_cfg_options(parser)
    mim_options.add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    from mmdet_nan.engine.testing import test
    from mmdet_nan.engine.trained import Trained

    test(
        Trained.open(args.source, args.checkpoint, mim_options.cfg_options(args)),
        args.data,
        args.split,
        data_options=data_options.given(args),
        work_dir=args.work_dir,
        launcher=mim_options.launcher(args),
    )
