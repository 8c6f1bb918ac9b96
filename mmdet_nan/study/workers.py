"""Running a study's trainings side by side."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor

Result = TypeVar("Result")


@contextmanager
def workers(count: int) -> Iterator[Callable[[Iterable[Callable[[], Result]]], list[Result]]]:
    """Yield a function that makes calls in `count` processes, or for one in this process."""
    with ExitStack() as stack:
        if count > 1:  # Left idle, they would keep their GPU memory and their working folder.
            stack.callback(lambda: get_reusable_executor(reuse=True).shutdown(kill_workers=True))
        if threading.current_thread() is threading.main_thread():  # SIGTERM would orphan them.
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, usual)
        parallel = stack.enter_context(Parallel(count, batch_size=1))
        yield lambda calls: parallel(delayed(_quietly)(call) for call in calls)


def _quietly(call: Callable[[], Result]) -> Result:
    warnings.filterwarnings("ignore", "Multi-processing start method `fork` is different")
    return call()
