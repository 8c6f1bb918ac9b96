"""The input size and the schedule's length, for a config that lets them follow its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mmengine.config import Config

from mmdet_nan.datasets.records import Record
from mmdet_nan.engine.config import naming_config_errors, sections

_STRIDE = 32
_ROOM = 1.5  # A training window is so much wider than a large box.


@dataclass(frozen=True)
class FollowData:
    """The settings under a config's `follow_data`.

    Attributes:
        iters: Times the square root of the number of training images, where `max_iters` is None.
        box_side: The input grows until three boxes in four are at least so many pixels a side.
        max_side: It grows no further than this.
    """

    iters: float
    box_side: float = 24
    max_side: int = 640


def follow_data(cfg: Config, training: Sequence[Record]) -> None:
    """Replace a config's `follow_data`, if it has one, with sizes that suit these images."""
    if not (settings := cfg.pop("follow_data", None)):
        return
    with naming_config_errors():
        rule = FollowData(**settings)
    if cfg.train_cfg.max_iters is None:
        cfg.train_cfg.max_iters = 50 * math.ceil(rule.iters * math.sqrt(len(training)) / 50)
    shares = [
        ((box.xmax - box.xmin) / record.width, (box.ymax - box.ymin) / record.height)
        for record in training
        for box in record.boxes
    ]
    if shares:
        small = math.sqrt(np.quantile(np.prod(shares, 1), 0.25))
        side = min(_whole_strides(rule.box_side / small), rule.max_side)
        large = np.quantile(np.max(shares, 1), 0.9)
        enlarge(cfg, side, window=_whole_strides(_ROOM * large * side))


def enlarge(cfg: Config, side: int, window: int = 0) -> None:
    """Resize to at least this side. Training sees a part of that, as large as `window` asks."""
    for step in sections([cfg.get(f"{phase}_dataloader") for phase in ("train", "val", "test")]):
        if step.get("type") in ("Resize", "RandomView") and side > (own := max(step["scale"])):
            step["scale"] = tuple(round(length * side / own) for length in step["scale"])
            if step["type"] == "RandomView":
                step["window"] = max(window, own)


def input_scale(cfg: Config) -> Any:
    """Return the width and height to which a config resizes its test images, or None."""
    steps = sections(cfg.get("test_dataloader"))
    return next((step.get("scale") for step in steps if step.get("type") == "Resize"), None)


def _whole_strides(pixels: float) -> int:
    return _STRIDE * math.ceil(pixels / _STRIDE)
