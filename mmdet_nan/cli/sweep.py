"""Score detectors over kinds and levels of noise, and write a report."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from terminaltables import AsciiTable

from mmdet_nan.cli import data_options, mim_options
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.sweep.protocol import CLEAN, GROUPS, KINDS, Protocol

if TYPE_CHECKING:
    from mmdet_nan.evaluation.report.results import Results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", metavar="RUN", help="a run folder, or a config and its checkpoint"
    )
    parser.add_argument("--out", required=True, type=Path, help="a stopped sweep goes on there")
    parser.add_argument("--data", metavar="DIR", help="default: each run's own")
    parser.add_argument("--split", metavar="NAME", help="a split's name, or all (default: val)")
    parser.add_argument(
        "--noise",
        nargs="+",
        default=["speckle"],
        metavar="KIND",
        help=f"{', '.join(KINDS)}; or the groups {', '.join(GROUPS)} (default: speckle)",
    )
    parser.add_argument(
        "--levels", nargs="+", type=float, metavar="LEVEL", help="default: each kind's own"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the noise and the resampling")
    parser.add_argument(
        "--track",
        choices=["vertical", "horizontal"],
        default="vertical",
        help="the direction in which the sonar travelled, for the sonar kinds",
    )
    data_options.add_arguments(parser)
    mim_options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    from mmdet_nan.evaluation.sweep.runs import sweep

    results = sweep(
        _sources(args.runs),
        args.out,
        Protocol(args.noise, args.levels, args.seed, args.track),
        data=args.data,
        split=args.split,
        data_options=data_options.given(args),
        cfg_options=mim_options.cfg_options(args),
    )
    print_results(results, args.out)


def print_results(results: "Results", out: Path) -> None:
    """Print each model's summary with its 95% intervals, the notes, and where the report is."""
    table = [["model", "input", "clean mAP", "mPC", "rPC"]]
    for model in results.models:
        figures = model.scores[CLEAN].mean, model.mpc, model.rpc
        table.append([model.name, model.size, *map(str, figures)])
    print(AsciiTable(table).table, *results.notes, f"Report: {out / 'report.html'}", sep="\n")


def _sources(words: list[str]) -> list[str | tuple[str, str]]:
    """Join each checkpoint to the config or run before it."""
    sources: list[str | tuple[str, str]] = []
    for word in words:
        if Path(word).suffix not in (".pth", ".pt", ".ckpt") or Path(word).is_dir():
            sources.append(word)
        elif sources and isinstance(config := sources[-1], str):
            sources[-1] = config, word
        else:
            raise InputError(f"Put the config of the checkpoint {word} before it.")
    return sources
