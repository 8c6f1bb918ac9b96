"""Follows each page's commands and programs in order, on tiny data and with a tiny schedule."""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import pytest

from mmdet_nan.benchmark import comparison
from mmdet_nan.cli import main
from mmdet_nan.engine.run import Run
from mmdet_nan.study.definition import Study

ROOT = Path(__file__).parents[1]
FEW_ROIS = ["--cfg-options", "model.test_cfg.rpn.max_per_img=2"]
SMALL = ["--pretrained", "none", *FEW_ROIS, "train_dataloader.batch_size=1"]
SHORTER = {
    "train": [*SMALL, "train_cfg.max_iters=1"],
    "study": [*SMALL, "model.train_cfg.rcnn.sampler.num=4", "--iters", "1"],
    "sweep": FEW_ROIS,
    "simulate": ["--images", "5"],
}
DATA = ("my_images", "data/sonar", "sctd", "DIR")
RUNS = ("run", "work_dirs/plain", "work_dirs/nan", "work_dirs/wrecks")


def _steps(page):
    """Yield a list of words for each of our commands, and the text of each program."""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python" and code.startswith(("from ", "import ")):
            yield code
        elif language in ("sh", "bash"):
            for line in re.split(r"\n|&&", code.replace("\\\n", "")):
                if line.strip().startswith(("mmdet-nan ", "mim ")):
                    yield shlex.split(line, comments=True)


def _as_shortened(word):
    """Name the checkpoint that the tiny schedule ended on."""
    return str(Run(Path(word).parent).checkpoint) if re.search(r"iter_\d+", word) else word


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if any(_steps(page))
]


@pytest.fixture
def provide(simulated, trained_run, line, mosaic):
    """Make the user's files that a step reads, unless an earlier step wrote them."""
    image = next(simulated.glob("JPEGImages/*"))
    makers = {
        **dict.fromkeys(DATA, lambda path: shutil.copytree(simulated, path)),
        **dict.fromkeys(RUNS, lambda path: shutil.copytree(trained_run, path)),
        "new_images": lambda path: shutil.copytree(image.parent, path),
        "snapshots": lambda path: path.mkdir() or shutil.copy(image, path),
        "line_12.png": lambda path: cv2.imwrite(str(path), cv2.imread(str(image))),
        "line_12.xtf": lambda path: line().write(pings=60).rename(path),
        "mosaic.tif": lambda path: mosaic(cv2.imread(str(image), 0)[None]),
        "any_config.py": lambda path: shutil.copy(trained_run / "config.py", path),
        "any.pth": lambda path: shutil.copy(trained_run / "iter_4.pth", path),
    }

    def provide(names):
        for name in (name.rstrip("/") for name in names):
            if name in makers and not Path(name).exists():
                makers[name](Path(name))

    return provide


@pytest.fixture
def _first_row_only(monkeypatch):
    read = Study.read

    def shortened(*args, **kwargs):
        study = read(*args, **kwargs)
        rows = dict([next(iter(study.rows.items()))])
        return replace(study, rows=rows, only_folds=[1], seeds=[0], levels=[1])

    monkeypatch.setattr(Study, "read", shortened)


@pytest.mark.usefixtures("_first_row_only")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_can_be_followed(page, provide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # It needs a second environment, and has tests of its own.
    monkeypatch.setattr(comparison, "benchmark", lambda *_: {"hardware": {}, "models": {}})
    for step in _steps(page):
        if isinstance(step, str):
            provide(re.findall(r'"(.*?)"', step))
            exec(step, {})
            continue
        program, verb, *words = step
        written = ("--out", "--work-dir")
        provide(
            word for before, word in zip(step[1:], words, strict=False) if before not in written
        )
        words = [*map(_as_shortened, words), *SHORTER.get(verb, [])]
        if program == "mim":
            provide(["data/sonar"])
            subprocess.run([Path(sys.executable).with_name("mim"), verb, *words], check=True)
        else:
            assert main([verb, *words]) == 0, step
