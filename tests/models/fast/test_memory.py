import platform
import subprocess
import sys

import pytest

PROGRAM = """
import resource
import mmdet_nan
from mmdet.registry import MODELS
from mmdet.utils import register_all_modules
from mmdet_nan.engine.config import load_config

def faults_of_a_step():
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        blocks = [b"x" * 2**23 for _ in range(40)]
        del blocks
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

register_all_modules()
for fast in (False, True):
    MODELS.build(load_config("faster_rcnn_r18_sonar", {"model.fast": fast}).model)
    print(faults_of_a_step())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="a setting of glibc")
def test_the_fast_path_alone_keeps_freed_pages():
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    stock, fast = map(int, output.split()[-2:])
    assert fast < stock / 10
