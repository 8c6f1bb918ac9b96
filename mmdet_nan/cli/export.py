"""Write a run's detector for stock mmdet, and optionally as ONNX."""

import argparse
from pathlib import Path

from mmdet_nan.cli import mim_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--onnx", action="store_true", help="also write model.onnx, NMS included")
    mim_options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmdet_nan.export.folder import export

    print("Wrote", *export(args.run, args.out, args.onnx, mim_options.cfg_options(args)))
