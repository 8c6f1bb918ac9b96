"""Spares a command the garbage collector's walks over the objects of torch and mmdet.

They are never garbage. The walks at exit stay: without them, Triton prints pages of false leaks.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_COLLECTIONS = 150  # Between two full ones, where Python has 10. The libraries take 32.


@contextmanager
def rare_full_collections() -> Iterator[None]:
    """Young objects are collected as often as ever."""
    usual = gc.get_threshold()
    gc.set_threshold(*usual[:2], _YOUNG_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
