"""Train a plain and a noise-trained detector on simulated images, and compare them under noise."""

import argparse
from itertools import count as count_up
from pathlib import Path

from mmdet_nan.cli.numbers import count
from mmdet_nan.cli.sweep import print_results

_SIMULATED = "These images are simulated. The figures say nothing about real sonar."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, help="default: a new folder, work_dirs/demo-N")
    parser.add_argument("--images", type=count, default=400, help="default: %(default)s")
    parser.add_argument("--iters", type=count, help="training iterations for each detector")
    parser.add_argument("--pretrained", metavar="FILE|none", help="as for train")


def run(args: argparse.Namespace) -> None:
    from mmdet_nan.datasets.simulator.folder import simulate
    from mmdet_nan.study.definition import Study
    from mmdet_nan.study.running import run_study

    numbered = (Path("work_dirs", f"demo-{number}") for number in count_up(1))
    out = args.out or next(folder for folder in numbered if not folder.exists())
    print(_SIMULATED)
    simulate(data := out / "simulated", args.images, size=256)
    results = run_study(
        Study.read("demo", iters=args.iters),
        data,
        out / "report",
        pretrained=args.pretrained,
        data_options={"scene_search": False},
        cfg_options={"default_hooks.logger.interval": 50},
    )
    print_results(results, out / "report")
    print(_SIMULATED)
