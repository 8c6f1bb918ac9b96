"""Find objects in images, and list them in contacts.csv."""

import argparse
import sys
from pathlib import Path

from mmdet_nan.cli import mim_options
from mmdet_nan.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")
    parser.add_argument("images", nargs="+", metavar="IMAGES", help="files or folders")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    parser.add_argument(
        "--min-score", type=float, default=0.3, help="from 0 to 1 (default: %(default)s)"
    )
    mim_options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> int:
    if not 0 <= args.min_score <= 1:
        raise InputError(f"--min-score must lie between 0 and 1, not {args.min_score}.")
    from mmdet_nan.engine.detector import Detector
    from mmdet_nan.survey.contacts import find_contacts, list_images

    images = list_images(args.images)
    detector = Detector(args.run, cfg_options=mim_options.cfg_options(args))
    summary = find_contacts(detector, images, args.out, args.min_score)
    for failure in summary.failures:
        print(f"error: {failure}", file=sys.stderr)
    print(f"{summary.contacts} contacts in {summary.images} images: {args.out / 'contacts.csv'}")
    return 1 if summary.failures else 0
