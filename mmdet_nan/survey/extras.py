"""What a user is told about a library that an optional extra brings."""

from collections.abc import Iterator
from contextlib import contextmanager

from mmdet_nan.errors import InputError


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Say what to install if an import fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'In the mmdet_nan checkout, run pip install ".[{extra}]".'
        raise InputError(f"{what} needs {error.name}. {advice}") from error
