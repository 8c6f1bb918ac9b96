import gc
import subprocess
import sys
import weakref

import pytest

from mmdet_nan.cli.garbage import rare_full_collections

LOADING = """
import gc
from mmdet_nan.cli.garbage import rare_full_collections
before = gc.get_stats()[2]["collections"]
with rare_full_collections():
    kept = [[] for _ in range(600_000)]
print(gc.get_stats()[2]["collections"] - before)
"""


def test_loading_many_objects_needs_no_full_collection():
    assert subprocess.check_output([sys.executable, "-c", LOADING], text=True).strip() == "0"


def test_young_cycles_are_still_freed_and_the_caller_keeps_its_settings():
    class Node:
        def __init__(self):
            self.own = self

    usual = gc.get_threshold()
    with pytest.raises(KeyError), rare_full_collections():
        nodes = [weakref.ref(Node()) for _ in range(50_000)]
        raise KeyError
    assert sum(node() is not None for node in nodes) < 10_000
    assert gc.get_threshold() == usual
