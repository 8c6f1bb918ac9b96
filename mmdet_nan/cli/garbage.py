"""Spares a command the garbage collector's walks over the objects of torch and mmdet.

They are never garbage, and the walks are a third of a short command: several while the libraries
load, and more at exit.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_COLLECTIONS = 150  # Between two full ones, where Python has 10. The libraries take 90.

atexit.register(gc.freeze)


@contextmanager
def rare_full_collections() -> Iterator[None]:
    """Young objects are collected as often as ever."""
    usual = gc.get_threshold()
    gc.set_threshold(*usual[:2], _YOUNG_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
