import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

from mmdet_nan.cli import VERBS, main

ROOT = Path(__file__).parents[2]


def _mim(*arguments, cwd):
    command = [str(Path(sys.executable).with_name("mim")), *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_help_imports_no_heavy_library():
    code = "import atexit, sys, mmdet_nan.cli; atexit.register(lambda: print(*sys.modules)); "
    code += "mmdet_nan.cli.main(['train', '-h'])"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "--work-dir" in output
    assert not {"torch", "numpy", "mmengine", "--gpus"} & set(output)


def test_every_verb_has_its_script_for_mim():
    assert {path.stem for path in ROOT.glob("tools/*.py")} == set(VERBS)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train nothing", "Shipped: .*faster_rcnn_r18_nan_sonar"),
        ("train faster_rcnn_r18_sonar", "no data folder data/sonar.*mmdet-nan simulate"),
        ("train faster_rcnn_r18_sonar --cfg-options fast", "KEY=VALUE"),
        ("test .", "not a run folder"),
        ("test faster_rcnn_r18_sonar absent.pth", "no checkpoint file absent.pth"),
        ("detect . absent.png --out out", "no file or folder absent.png"),
    ],
)
def test_errors_are_a_line_that_names_the_cause(command, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 1
    assert re.fullmatch(f"error: .*{cause}.*\n", capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(
    not Path(str(distribution("mmdet_nan").locate_file("mmdet_nan/tools"))).is_dir(),
    reason="mim needs an install that is not editable",
)
def test_mim_lists_runs_trains_and_tests(tmp_path):
    assert re.search("mmdet.nan", _mim("list", cwd=tmp_path))
    _mim("run", "mmdet_nan", "simulate", "data/sonar", "--images", 10, "--size", 128, cwd=tmp_path)
    config = "faster_rcnn_r18_nan_sonar.py"
    short = ["--pretrained", "none", "--cfg-options", "train_cfg.max_iters=2"]
    assert "Stage 2" in _mim("train", "mmdet_nan", config, *short, cwd=tmp_path)
    checkpoint = next(tmp_path.glob("work_dirs/*/iter_2.pth"))
    assert "sonar/mAP" in _mim(
        "test", "mmdet_nan", config, "--checkpoint", checkpoint, cwd=tmp_path
    )
