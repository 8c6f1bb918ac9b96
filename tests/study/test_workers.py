import os
import signal
import time
from functools import partial

import pytest

from mmdet_nan.study.workers import workers


def _assert_gone(pid):
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_workers_end_with_their_block():
    with workers(2) as side_by_side:
        pids = side_by_side([os.getpid] * 2)
    for pid in pids:
        _assert_gone(pid)


def test_sigterm_leaves_no_worker_training(tmp_path):
    def stop(parent):
        (tmp_path / "pid").write_text(str(os.getpid()))
        os.kill(parent, signal.SIGTERM)
        time.sleep(60)

    usual = signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt), workers(2) as side_by_side:
        side_by_side([partial(stop, os.getpid())])
    _assert_gone(int((tmp_path / "pid").read_text()))
    assert signal.getsignal(signal.SIGTERM) == usual
