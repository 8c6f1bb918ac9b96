"""The arguments that say how to read a data folder, shared by every verb that reads one."""

import argparse
from dataclasses import fields
from typing import Any

from mmdet_nan.datasets.options import EXIF_FRAMES, LABEL_FORMATS, DataOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add one argument for each field of `DataOptions`."""
    group = parser.add_argument_group("reading data", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--rename",
        action="extend",
        nargs="+",
        type=_renaming,
        metavar="OLD=NEW",
        help="rename classes; two given one name are merged",
    )
    group.add_argument(
        "--leave-out",
        action="extend",
        nargs="+",
        metavar="CLASS",
        help="treat these classes as background",
    )
    group.add_argument(
        "--skip-bad", action="store_true", help="go on without the images that have a fault"
    )
    group.add_argument(
        "--groups",
        metavar="CSV",
        help="rows of image,group: a group, such as a survey line, is never divided",
    )
    group.add_argument(
        "--scene-search",
        action=argparse.BooleanOptionalAction,
        help="compare pixels to find images of one scene: always, or never",
    )
    group.add_argument(
        "--label-format", choices=LABEL_FORMATS, help="which labels to read, if there are several"
    )
    group.add_argument(
        "--exif-boxes",
        choices=EXIF_FRAMES,
        help="which way up images with EXIF rotation were labelled, where labels do not tell",
    )


def given(args: argparse.Namespace) -> dict[str, Any]:
    """Return the fields of `DataOptions` that the user typed."""
    typed = {f.name: getattr(args, f.name) for f in fields(DataOptions) if f.name in args}
    if "rename" in typed:
        typed["rename"] = dict(typed["rename"])
    return typed


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form OLD=NEW")
    return old, new
