"""Times our side and the stock side of each case in turn, so that both meet the same machine."""

import inspect
import json
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.logging import MMLogger
from tqdm import tqdm

from mmdet_nan.benchmark import worker
from mmdet_nan.benchmark.sweeping import compare_sweeps
from mmdet_nan.benchmark.weights import save_random_weights
from mmdet_nan.engine.config import is_own_detector, load_config, without_noise
from mmdet_nan.engine.sizing import input_side
from mmdet_nan.errors import InputError
from mmdet_nan.export.stock import SELF_CONTAINED, plain_model
from mmdet_nan.models.fast.precision import has_bf16

_WARM_UP = 2
# What is timed, and the stock step that each of ours is held against.
_RIVALS = {"noise_step": "stock_step", "plain_step": "stock_step", "predict": "stock_predict"}


def benchmark(
    configs: Sequence[str],
    stock_python: str | None = None,
    size: int | None = None,
    batch: int = 1,
    repeats: int = 7,
    cfg_options: Mapping[str, Any] | None = None,
    sweep_images: Mapping[str, int] | None = None,
) -> dict[str, Any]:
    """Return the hardware and, for each config, settings, seconds, peak memory and ratios.

    The first config's ratios also stand at the top, under `speedup`.

    Args:
        configs: Two-stage detectors. The plain side of each is the same without noise modules.
        stock_python: The interpreter of the stock side. By default this one.
        size: The images' side. By default that of the config's Resize.
        sweep_images: For each config whose sweep is to be timed too, on how many images.
    """
    MMLogger.get_current_instance().setLevel("ERROR")
    if not (found := shutil.which(stock_python or sys.executable)):
        raise InputError(f"There is no program {stock_python}.")
    python = str(Path(found).absolute())  # Resolving its link would leave its environment.
    sweeps = {
        name: {"sweep": compare_sweeps(load_config(name, cfg_options), python, images)}
        for name, images in (sweep_images or {}).items()
    }
    models = {
        Path(name).stem: _compare(load_config(name, cfg_options), python, size, batch, repeats)
        | sweeps.get(name, {})
        for name in configs
    }
    return {
        "speedup": next(iter(models.values()))["speedup"],
        "hardware": _hardware(),
        "models": models,
    }


def _compare(
    cfg: Config, python: str, size: int | None, batch: int, repeats: int
) -> dict[str, Any]:
    if not is_own_detector(cfg):
        raise InputError(f"The benchmark compares two-stage detectors, not {cfg.model.type}.")
    settings = {
        "size": size or input_side(cfg),
        "batch": batch,
        "threads": torch.get_num_threads(),
    }
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        cases = _cases(cfg, Path(scratch, "weights.pth"))
        sides = {
            name: stack.enter_context(
                _side(python if "stock" in name else sys.executable, case | settings, Path(scratch))
            )
            for name, case in cases.items()
        }
        about = {name: next(side) for name, side in sides.items()}
        rounds = [
            {name: next(side) for name, side in sides.items()}
            for _ in tqdm(range(_WARM_UP + repeats), Path(cfg.filename).stem, leave=False)
        ][_WARM_UP:]

    seconds = {name: [each[name]["seconds"] for each in rounds] for name in sides}
    ratios = {
        name: [theirs / ours for theirs, ours in zip(seconds[rival], seconds[name], strict=True)]
        for name, rival in _RIVALS.items()
    }
    train, test = cfg.model.train_cfg, cfg.model.test_cfg
    counts = {
        "train_proposals": train.rpn_proposal.max_per_img,
        "train_rois": (train.rcnn[0] if isinstance(train.rcnn, list) else train.rcnn).sampler.num,
        "test_rois": test.rpn.max_per_img,
    }
    return {
        "settings": settings | counts,
        "stock": about["stock_step"],
        "seconds": {name: median(values) for name, values in seconds.items()},
        "peak_mb": {name: rounds[-1][name]["peak_mb"] for name in sides},
        "speedup": {name: median(values) for name, values in ratios.items()},
        "speedup_range": {name: [min(values), max(values)] for name, values in ratios.items()},
    }


def _cases(cfg: Config, weights: Path) -> dict[str, dict[str, Any]]:
    """Describe the five sides, which share one file of weights."""
    noisy = cfg.to_dict()["model"] | {"pretrained": None}
    plain = without_noise(noisy)
    stock = plain_model(noisy) | {"type": "TwoStageDetector"}
    kind = plain["backbone"]["type"]
    definitions = [inspect.getfile(own) for own in SELF_CONTAINED if own.__name__ == kind]
    save_random_weights(plain, weights)
    # At a rate of 0 the optimiser does all of its work, and both sides keep the same weights.
    optimizer = dict(cfg.optim_wrapper.optimizer, lr=0.0)
    unfused = {name: value for name, value in optimizer.items() if name != "fused"}

    def case(model: dict[str, Any], optimizer: dict[str, Any] | None = None) -> dict[str, Any]:
        ours = model is not stock
        return {
            "model": model,
            "weights": str(weights),
            "optim_wrapper": optimizer and {"optimizer": optimizer},
            "imports": ["mmdet_nan"] if ours else [],
            "definitions": [] if ours else definitions,
        }

    return {
        "stock_step": case(stock, unfused),
        "plain_step": case(plain, optimizer),
        "noise_step": case(noisy, optimizer),
        "stock_predict": case(stock),
        "predict": case(noisy),
    }


@contextmanager
def _side(python: str, case: dict[str, Any], scratch: Path) -> Iterator[Iterator[dict[str, Any]]]:
    """Start a worker. The first item describes it, and each later one is a timed step."""
    # This environment may need our stand-in operators, and our backbones come with them.
    if python == sys.executable:
        case = case | {"imports": ["mmdet_nan"], "definitions": []}
    file = scratch / f"{len(list(scratch.iterdir()))}.json"
    file.write_text(json.dumps(case))
    pipe = subprocess.PIPE
    with (
        file.with_suffix(".log").open("w+") as log,
        subprocess.Popen(
            [python, worker.__file__, str(file)], stdin=pipe, stdout=pipe, stderr=log, bufsize=0
        ) as process,
    ):

        def replies() -> Iterator[dict[str, Any]]:
            assert process.stdin and process.stdout
            while line := process.stdout.readline():
                yield json.loads(line)
                process.stdin.write(b"\n")
            log.seek(0)
            cause = "".join(log.readlines()[-1:]).strip()
            raise InputError(f"{python} could not run its side of the benchmark: {cause}")

        yield replies()


def _hardware() -> dict[str, Any]:
    device = torch.device(get_device())
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = name[1] if name else platform.processor()
    return {
        "device": torch.cuda.get_device_name() if device.type == "cuda" else processor,
        "bf16": has_bf16(device),
        "torch": str(torch.__version__),
    }
