"""One side of a benchmark case, in a process and possibly an environment of its own.

Run as a script with a case's JSON file. It reports when it is ready, then times a turn of steps for
each line it reads. It imports mmdet_nan only where the case says so: the stock side never does.
"""

import importlib
import json
import re
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

# A turn's first moments go to refilling the caches, while the other side's threads still spin.
_TURN_SECONDS = 0.3


def main() -> None:
    """Serve timings on standard output, with all else sent to standard error."""
    case = json.loads(Path(sys.argv[1]).read_bytes())
    replies, sys.stdout = sys.stdout, sys.stderr
    for name in case["imports"]:
        importlib.import_module(name)
    for path in case["definitions"]:
        runpy.run_path(path)
    import mmcv._ext
    import torch

    torch.set_num_threads(case["threads"])
    step = make_step(case)
    about = {"torch": torch.__version__, "compiled_mmcv": hasattr(mmcv._ext, "__file__")}
    print(json.dumps(about), file=replies, flush=True)
    for _ in sys.stdin:
        seconds: list[float] = []
        while sum(seconds) < _TURN_SECONDS:
            start = time.perf_counter()
            step()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        reply = {"seconds": median(seconds), "peak_mb": _peak_mb()}
        print(json.dumps(reply), file=replies, flush=True)


def _peak_mb() -> float | None:
    """The GPU's peak, or Linux's for this process: `ru_maxrss` would start at the parent's."""
    import torch

    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 2**20
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) / 1024 if peak else None


def make_step(case: dict[str, Any]) -> Callable[[], Any]:
    """Build the case's model. Return a training step if it has an optimiser, else a prediction."""
    import torch
    from mmdet.registry import MODELS
    from mmdet.utils import register_all_modules
    from mmengine.config import ConfigDict
    from mmengine.optim import build_optim_wrapper

    register_all_modules()
    torch.manual_seed(0)
    model = MODELS.build(ConfigDict(case["model"]))
    if "weights" in case:
        model.load_state_dict(torch.load(case["weights"], weights_only=True), strict=False)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    if not case.get("optim_wrapper"):
        model.eval()
        return torch.no_grad()(lambda: model.test_step(_batch(case)))
    model.train()
    optimizer = build_optim_wrapper(model, case["optim_wrapper"])
    return lambda: model.train_step(_batch(case), optimizer)


def _batch(case: dict[str, Any]) -> dict[str, Any]:
    """Return random images with two objects each, the same on both sides."""
    import torch
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    side, count = case["size"], case["batch"]
    generator = torch.Generator().manual_seed(0)
    coarse = torch.randint(256, (count, 3, 64, 64), generator=generator, dtype=torch.uint8)
    images = torch.nn.functional.interpolate(coarse, (side, side))
    boxes = torch.tensor([[0.1, 0.2, 0.5, 0.7], [0.6, 0.6, 0.8, 0.9]]) * side
    shapes = {"img_shape": (side, side), "ori_shape": (side, side), "scale_factor": (1.0, 1.0)}
    objects = InstanceData(bboxes=boxes, labels=torch.zeros(2, dtype=torch.long))
    samples = [DetDataSample(metainfo=shapes, gt_instances=objects) for _ in images]
    return {"inputs": list(images), "data_samples": samples}


if __name__ == "__main__":
    main()
