"""Divide a data folder into class-balanced splits or folds that share no scene."""

import argparse
from pathlib import Path

from mmdet_nan.cli import data_options
from mmdet_nan.cli.check import split_table
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a VOC, YOLO or COCO folder")
    parser.add_argument("--out", type=Path, required=True, help="a new or empty folder")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--val", type=float, default=0.2, metavar="SHARE", help="share that validates (0.2)"
    )
    kind.add_argument("--folds", type=int, metavar="K", help="write K folds, as OUT/fold1 and on")
    kind.add_argument(
        "--keep-split", action="store_true", help="use DIR's own split, as training would"
    )
    parser.add_argument(
        "--test", type=float, default=0, metavar="SHARE", help="share held out as test (none)"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--crops",
        type=int,
        nargs="?",
        const=25,
        metavar="N",
        help="write a VOC folder with N of the paper's crops for each image (25)",
    )
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mmdet_nan.datasets.checking import count_splits
    from mmdet_nan.datasets.plan import open_scenes, settle_split
    from mmdet_nan.datasets.split_writer import make_splits, write_crops, write_splits
    from mmdet_nan.folders import make_empty_folder

    _refuse_contradictions(args)
    make_empty_folder(args.out)
    grouped = open_scenes(args.folder, DataOptions(**data_options.given(args)))
    if args.keep_split:
        plan = settle_split(grouped, args.seed)
        splits, notes = {"": plan.splits}, plan.notes
    else:
        splits = make_splits(grouped, args.val, args.test, args.folds, args.seed)
        notes = grouped.folder.summary()
    if args.crops:
        write_crops(args.out, grouped, splits, args.crops)
    else:
        write_splits(args.out, splits, grouped.scenes)

    shown = splits.get("") or {f"{fold} val": split["val"] for fold, split in splits.items()}
    way = f"--data {args.out if args.crops else args.folder}"
    if args.folds or not args.crops:
        way += f" --splits {args.out / next(iter(splits))}"
    table = split_table(count_splits(grouped, shown))
    print(table, "", *notes, f"Wrote {args.out}. Train with: {way}", sep="\n")


def _refuse_contradictions(args: argparse.Namespace) -> None:
    if args.seed < 0:
        raise InputError(f"The seed must be 0 or more, not {args.seed}.")
    if args.crops is not None and args.crops < 1:
        raise InputError(f"--crops must be 1 or more, not {args.crops}.")
    if args.keep_split and args.test:
        raise InputError("--test makes a new split, so it cannot go with --keep-split.")
    if args.crops and args.out.resolve().is_relative_to(args.folder.resolve()):
        raise InputError(
            "Crops inside the data folder would be read as data. Choose another --out."
        )
