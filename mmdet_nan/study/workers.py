"""Running a study's trainings side by side."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor

Result = TypeVar("Result")


@contextmanager
def workers(count: int) -> Iterator[Callable[[Iterable[Callable[[], Result]]], list[Result]]]:
    """Yield a function that makes calls in `count` processes, or for one in this process."""
    try:
        with Parallel(count, batch_size=1) as parallel:
            yield lambda calls: parallel(delayed(_quietly)(call) for call in calls)
    finally:
        if count > 1:  # Left idle, they would keep their GPU memory and their working folder.
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _quietly(call: Callable[[], Result]) -> Result:
    warnings.filterwarnings("ignore", "Multi-processing start method `fork` is different")
    return call()
