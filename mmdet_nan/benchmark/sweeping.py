"""Times one `mmdet-nan sweep` against stock mmdet's test script, called once for each level.

Both are whole commands. Stock has no speckle, so it is spared the noise, and writes no report.
A shared machine's speed drifts, so a sweep of ours follows each third of stock's calls.
"""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from mmengine.config import Config
from tqdm import trange

from mmdet_nan.benchmark.weights import save_random_weights
from mmdet_nan.datasets.folder import read_folder
from mmdet_nan.datasets.options import DataOptions
from mmdet_nan.datasets.simulator.folder import simulate
from mmdet_nan.engine.binding import fit_heads
from mmdet_nan.engine.config import without_noise
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.sweep.protocol import KINDS
from mmdet_nan.export.stock import stock_files

_IMAGE_SIDE, _ROUNDS = 512, 3
_TEST_SCRIPT = (
    "import mmdet, runpy; runpy.run_path(mmdet.__path__[0] + '/.mim/tools/test.py', {}, '__main__')"
)
_STOCK_TEST = """_base_ = "./config.py"
test_dataloader = dict(
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="XMLDataset", ann_file="all.txt", data_prefix=dict(sub_data_root="data")),
)
_base_.test_dataloader.dataset.pipeline.insert(-1, dict(type="LoadAnnotations"))
test_evaluator = dict(type="VOCMetric", eval_mode="area")
test_cfg = dict(type="TestLoop")
"""


def compare_sweeps(
    cfg: Config, python: str, images: int, levels: Sequence[float] = KINDS["speckle"].levels
) -> dict[str, Any]:
    """Return the seconds of both sides on simulated images, and their ratio with its range.

    Args:
        python: The interpreter of the stock side.
        levels: The variances of speckle, beside the clean set.
    """
    # This environment may need our stand-in operators.
    script = "import mmdet_nan; " * (python == sys.executable) + _TEST_SCRIPT
    stock = [python, "-c", script, "stock.py", "weights.pth"]
    ours = [sys.executable, "-m", "mmdet_nan", "sweep", "ours.py", "weights.pth", "--data", "data"]
    ours += ["--split", "all", "--no-scene-search", "--levels", *map(str, levels), "--out"]
    calls, theirs, own, ratios = 1 + len(levels), [], [], []
    with TemporaryDirectory() as scratch:
        _prepare(cfg, images, Path(scratch))
        for turn in trange(min(_ROUNDS, calls), desc="sweeps", leave=False):
            share = [_seconds(stock, scratch) for _ in range(turn, calls, _ROUNDS)]
            theirs += share
            own.append(_seconds([*ours, f"out{turn}"], scratch))
            ratios.append(calls * mean(share) / own[-1])
    return {
        "images": images,
        "levels": calls,
        "seconds": median(own),
        "stock_seconds": sum(theirs),
        "speedup": median(ratios),
        "speedup_range": [min(ratios), max(ratios)],
    }


def _prepare(cfg: Config, images: int, scratch: Path) -> None:
    simulate(scratch / "data", images, size=_IMAGE_SIDE)
    folder = read_folder(scratch / "data", DataOptions())
    fit_heads(cfg, folder.classes)
    cfg.dump(scratch / "ours.py")
    save_random_weights(without_noise(cfg.to_dict()["model"]), scratch / "weights.pth")
    texts = {"stock.py": _STOCK_TEST, "all.txt": "\n".join(folder.records)}
    for name, text in (stock_files(cfg, folder.classes) | texts).items():
        (scratch / name).write_text(text, encoding="utf-8")


def _seconds(command: list[str], folder: str) -> float:
    start = perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise InputError(f"{command[0]} could not run its side of the benchmark: {cause}")
    return perf_counter() - start
