"""The one error that commands print without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the way out."""


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Say which optional extra to install if an import fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'In the mmdet_nan checkout, run pip install ".[{extra}]".'
        raise InputError(f"{what} needs {error.name}. {advice}") from error
