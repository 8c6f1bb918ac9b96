"""Train and sweep a set of variants over folds and seeds, and write a report."""

import argparse
from pathlib import Path

from mmdet_nan.cli import data_options, mim_options
from mmdet_nan.cli.numbers import count
from mmdet_nan.cli.sweep import print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="ablation, methods, cross-noise, voc, robust, or a file")
    parser.add_argument("--data", required=True, metavar="DIR", help="the labelled images")
    parser.add_argument("--out", required=True, type=Path, help="a stopped study goes on there")
    parser.add_argument("--backbone", choices=["r18", "r50", "r101", "vgg16"], help="default: r18")
    parser.add_argument("--iters", type=count, help="default: the backbone's own schedule")
    parser.add_argument("--folds", type=int, metavar="K", help="0 uses the data's own split")
    parser.add_argument("--only-folds", type=count, nargs="+", metavar="N", help="from 1")
    parser.add_argument("--seeds", type=int, nargs="+", metavar="SEED", help="default: 0")
    parser.add_argument("--jobs", type=count, default=1, metavar="N", help="trainings at once")
    parser.add_argument("--pretrained", metavar="FILE|none", help="as for train")
    data_options.add_arguments(parser)
    mim_options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmdet_nan.study.definition import Study
    from mmdet_nan.study.running import run_study

    options = ("backbone", "iters", "folds", "only_folds", "seeds")
    results = run_study(
        Study.read(args.name, **{name: getattr(args, name) for name in options}),
        args.data,
        args.out,
        pretrained=args.pretrained,
        data_options=data_options.given(args),
        cfg_options=mim_options.cfg_options(args),
        at_once=args.jobs,
    )
    print_results(results, args.out)
