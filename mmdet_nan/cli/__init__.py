"""The `mmdet-nan` command: arguments and printing, no logic.

Each verb is a module with a docstring, `add_arguments(parser)` and `run(args)`, which may return
an exit status. Heavy libraries are imported inside `run`, so that help is instant.
"""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from mmdet_nan import __version__, compat
from mmdet_nan.errors import InputError

VERBS = (
    "demo",
    "simulate",
    "check",
    "split",
    "train",
    "test",
    "sweep",
    "study",
    "detect",
    "export",
    "benchmark",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one verb and return the exit status."""
    parser = argparse.ArgumentParser(
        prog="mmdet-nan", description="Train and run sonar object detectors that withstand noise."
    )
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for name in VERBS:
        verb = import_module(f"{__name__}.{name}")
        verb_parser = verbs.add_parser(name, help=verb.__doc__, description=verb.__doc__)
        verb_parser.set_defaults(command=verb.run)
        verb.add_arguments(verb_parser)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the letters of a class name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        compat.require_libraries()
        return args.command(args) or 0
    except (InputError, OSError, NotImplementedError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
