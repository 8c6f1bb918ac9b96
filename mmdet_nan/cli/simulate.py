"""Write simulated side-scan images with labels, as a VOC folder."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--images", type=int, default=400, help="how many (default %(default)s)")
    parser.add_argument("--size", type=int, default=320, help="in pixels (default %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="(default %(default)s)")


def run(args: Namespace) -> None:
    from mmdet_nan.datasets.simulator.folder import simulate

    splits = simulate(args.folder, args.images, args.size, args.seed)
    counts = " and ".join(f"{len(ids)} {name}" for name, ids in splits.items())
    print(f"Wrote {counts} images to {args.folder}. They are simulated, not real sonar.")
