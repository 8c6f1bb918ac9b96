"""Count a data folder's images and boxes, and list its problems and leaks."""

import argparse
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from mmdet_nan.cli import data_options
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.records import LISTED_PROBLEMS
from mmdet_nan.errors import InputError

if TYPE_CHECKING:
    from mmdet_nan.datasets.checking import Findings, SplitCount


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a VOC, YOLO or COCO folder")
    parser.add_argument("--json", action="store_true", help="print everything found, as JSON")
    parser.add_argument(
        "--sheet", type=Path, metavar="PICTURE", help="write a contact sheet with the boxes drawn"
    )
    parser.add_argument(
        "--splits", type=Path, metavar="PATH", help="check this output of `split`, not DIR's own"
    )
    data_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from mmdet_nan.datasets.checking import check_folder
    from mmdet_nan.datasets.contact_sheet import contact_sheet
    from mmdet_nan.datasets.images import IMAGE_SUFFIXES, write_image

    if args.sheet and (args.sheet.exists() or args.sheet.suffix.lower() not in IMAGE_SUFFIXES):
        raise InputError(f"--sheet needs the name of a new .png or .jpg file, not {args.sheet}.")
    options = DataOptions(**data_options.given(args))
    findings, records = check_folder(args.folder, options, args.splits)
    print(_as_json(findings) if args.json else _as_text(findings))
    if args.sheet and records:
        args.sheet.parent.mkdir(parents=True, exist_ok=True)
        write_image(args.sheet, contact_sheet(records, list(findings.boxes)))
    return 0 if findings.usable else 1


def split_table(splits: Mapping[str, "SplitCount"]) -> str:
    """Return a table with a column for each split: images, scenes, and boxes by class."""
    columns = [[c.images, c.scenes, *c.boxes.values()] for c in splits.values()]
    names = ["images", "scenes", *(f"{name} boxes" for name in next(iter(splits.values())).boxes)]
    return _table([["", *splits], *map(list, zip(names, *columns, strict=True))])


def _as_json(findings: "Findings") -> str:
    rows = {
        "problems": [problem._asdict() for problem in findings.problems],
        "leaks": [leak._asdict() for leak in findings.leaks],
    }
    return json.dumps(asdict(findings) | rows, indent=2)


def _as_text(findings: "Findings") -> str:
    parts = []
    if findings.format:
        parts.append(
            f"{findings.format.upper()} labels. Images: {findings.images}, of which background: "
            f"{findings.background}. Scenes: {findings.scenes}. Unlabelled: {findings.unlabelled}."
        )
    if findings.boxes:
        sizes = findings.box_sizes
        rows = [[name, count, *sizes[name].values()] for name, count in findings.boxes.items()]
        parts.append(_table([["class", "boxes", "smallest (px)", "median", "largest"], *rows]))
    if findings.splits:
        parts.append(split_table(findings.splits))
    parts += ["\n".join(findings.notes), _leak_lines(findings), _problem_lines(findings)]
    verdict = "Ready to train." if findings.usable else "Training would refuse this folder."
    if findings.splits and not findings.usable:
        verdict += " Mend the errors, or pass --skip-bad to go on without their images."
    return "\n\n".join(filter(None, [*parts, verdict]))


def _leak_lines(findings: "Findings") -> str:
    example = {leak.split: leak for leak in reversed(findings.leaks)}
    return "\n".join(
        f"leak: {count} of {findings.splits[split].images} {split} images share a scene with "
        f"train, such as {example[split].image} with {example[split].train_image}. "
        "`mmdet-nan split` keeps scenes apart."
        for split, count in Counter(leak.split for leak in findings.leaks).items()
    )


def _problem_lines(findings: "Findings") -> str:
    lines = [
        f"{'error' if fatal else 'warning'}: {file}: {cause}"
        for file, cause, fatal in findings.problems[:LISTED_PROBLEMS]
    ]
    more = len(findings.problems) - len(lines)
    return "\n".join([*lines, f"and {more} more, which --json lists"] if more else lines)


def _table(rows: list[list[object]]) -> str:
    from terminaltables import AsciiTable

    table = AsciiTable(rows)
    table.outer_border = table.inner_column_border = False
    table.justify_columns = dict.fromkeys(range(1, len(rows[0])), "right")
    return table.table
