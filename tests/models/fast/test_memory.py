import platform
import subprocess
import sys

import pytest
from packaging.version import Version

FOURIER_WEIGHT = 37 * 512 * 512 * 4
PROGRAM = """
import resource
import sys
import mmdet_nan
from mmdet.registry import MODELS
from mmdet.utils import register_all_modules
from mmdet_nan.engine.config import load_config

def faults_of_a_step():
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        blocks = [b"x" * int(sys.argv[1]) for _ in range(2**23 * 40 // int(sys.argv[1]))]
        del blocks
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

register_all_modules()
for fast in (False, True):
    MODELS.build(load_config("faster_rcnn_r18_sonar", {"model.fast": fast}).model)
    print(faults_of_a_step())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="a setting of glibc")
@pytest.mark.parametrize("block", [2**23, FOURIER_WEIGHT])
def test_the_fast_path_alone_keeps_freed_pages(block):
    if block > 2**25 and Version(platform.libc_ver()[1]) <= Version("2.34"):
        pytest.skip("this glibc keeps no block over 32 MB")
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, str(block)], text=True)
    stock, fast = map(int, output.split()[-2:])
    assert fast < stock / 10
