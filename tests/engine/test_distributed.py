"""Two real processes over gloo, on loopback. `rank.py` is what each does."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mmdet_nan.cli import main
from mmdet_nan.engine import testing
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.trained import Trained

ENVIRONMENT = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture(scope="module")
def out(simulated, tmp_path_factory):
    out = tmp_path_factory.mktemp("ranks")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--master-port", _free_port(), Path(__file__).with_name("rank.py"), simulated, out]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def ranks(out):
    return [json.loads((out / f"rank{rank}.json").read_text()) for rank in (0, 1)]


def test_ranks_draw_different_noise_and_end_with_equal_weights(ranks):
    first, second = ranks
    assert first["whole"] == second["whole"] == 0
    assert first["draws"]
    assert not set(first["draws"]) & set(second["draws"])
    assert first["whole weights"] == second["whole weights"] != first["stopped weights"]


def test_only_one_rank_writes_the_run(ranks, out):
    first, second = ({Path(path).name for path in rank["written"]} for rank in ranks)
    assert {"run.json", "config.py", "iter_4.pth.partial", "report.html"} <= first
    assert second == set()


def test_a_signal_to_one_rank_saves_and_stops_both(ranks, out):
    assert [rank["stopped"] for rank in ranks] == [130, 130]
    assert Run(out / "stopped").iterations == 3


def test_a_non_finite_loss_on_one_rank_stops_both(ranks, out):
    assert [rank["spoilt"] for rank in ranks] == [1, 1]
    assert Run(out / "spoilt").iterations == 2


def test_an_odd_number_of_images_scores_as_in_one_process(ranks, out):
    alone = testing.test(Trained.open(out / "whole"), split="all")  # 15 images
    assert alone["sonar/mAP"] > 0
    assert ranks[0]["test"] == ranks[1]["test"] == alone


def test_a_sweep_predicts_as_in_one_process(out, tmp_path):
    def predictions(folder):
        with closing(sqlite3.connect(folder / "predictions.sqlite")) as store:
            return sorted(store.execute("SELECT noise, image, detections FROM predictions"))

    assert main(["sweep", str(out / "whole"), "--levels", "1", "--out", str(tmp_path)]) == 0
    assert len(predictions(tmp_path)) == 2 * 3
    assert predictions(out / "sweep") == predictions(tmp_path)
    assert (out / "sweep/results.csv").read_bytes() == (tmp_path / "results.csv").read_bytes()


def test_two_slurm_tasks_train_one_run(simulated, tmp_path):
    command = [sys.executable, "-m", "mmdet_nan", "train", "faster_rcnn_r18_nan_sonar"]
    command += ["--data", simulated, "--work-dir", tmp_path, "--pretrained", "none"]
    command += ["--launcher", "slurm", "--cfg-options", "train_cfg.max_iters=1"]
    job = ENVIRONMENT | {"SLURM_NTASKS": "2", "SLURM_NODELIST": "localhost"}
    job |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": _free_port()}
    tasks = [
        subprocess.Popen(command, env=job | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank})
        for rank in "01"
    ]
    try:
        assert [task.wait(timeout=200) for task in tasks] == [0, 0]
    finally:
        for task in tasks:
            task.kill()
    assert "GPU number: 2" in next(tmp_path.glob("*/*.log")).read_text(encoding="utf-8")
    assert Run(tmp_path).iterations == 1


@pytest.mark.parametrize(("launcher", "program"), [("pytorch", "torchrun"), ("slurm", "srun")])
def test_a_launcher_that_is_not_there_is_named(train, tmp_path, capsys, launcher, program):
    assert train(tmp_path, "--launcher", launcher) == 1
    assert program in capsys.readouterr().err
