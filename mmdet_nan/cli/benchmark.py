"""Time training and prediction against stock MMDetection."""

import argparse
import json
from typing import Any

from mmdet_nan.cli import mim_options
from mmdet_nan.cli.numbers import count

_CONFIGS = [f"faster_rcnn_{name}_nan_sonar" for name in ("r101", "r18", "vgg16")]
_SWEEP = {"faster_rcnn_r18_nan_sonar": 80}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="*", help="default: R101, R18 with a sweep, VGG16")
    parser.add_argument(
        "--stock-python", metavar="PYTHON", help="an interpreter that has mmdet and compiled mmcv"
    )
    parser.add_argument("--size", type=count, help="the images' side (default: the config's)")
    parser.add_argument("--batch", type=count, default=1, help="images a step (default: 1)")
    parser.add_argument("--repeats", type=count, default=7, help="timed rounds (default: 7)")
    parser.add_argument(
        "--sweep", type=count, metavar="IMAGES", help="time each config's sweep on so many images"
    )
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    mim_options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmdet_nan.benchmark.comparison import benchmark

    configs, options = args.configs or _CONFIGS, mim_options.cfg_options(args)
    sweeps = dict.fromkeys(configs, args.sweep) if args.sweep else {} if args.configs else _SWEEP
    result = benchmark(
        configs, args.stock_python, args.size, args.batch, args.repeats, options, sweeps
    )
    if args.json:
        print(json.dumps(result, indent=2))
        return
    print(_pairs(result["hardware"]))
    for name, model in result["models"].items():
        print(f"\n{name}: {_pairs(model['settings'])}")
        if not model["stock"]["compiled_mmcv"]:
            print(
                "  The stock side ran on stand-in operators. Pass --stock-python for the real ones."
            )
        for side, seconds in model["seconds"].items():
            line = f"  {side:14}{seconds:7.3f} s"
            if peak := model["peak_mb"][side]:
                line += f"{peak:7.0f} MB"
            if ratio := model["speedup"].get(side):
                low, high = model["speedup_range"][side]
                line += f"{ratio:7.2f}x stock's speed ({low:.2f} to {high:.2f})"
            print(line)
        if sweep := model.get("sweep"):
            print(
                "  A sweep of {images} images and {levels} levels: {seconds:.0f} s, against stock's"
                " {stock_seconds:.0f} s, or {speedup:.2f}x"
                " ({speedup_range[0]:.2f} to {speedup_range[1]:.2f})".format(**sweep)
            )


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())
