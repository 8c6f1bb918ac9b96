"""The input size and the schedule's length, for a config that lets them follow its data."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from mmengine.config import Config

from mmdet_nan.datasets.crops import CROP_SIZE
from mmdet_nan.datasets.records import Record
from mmdet_nan.engine.config import naming_config_errors, sections
from mmdet_nan.errors import InputError

_STRIDE = 32
_ROOM = 1.5  # A training window is so much wider than a large box.
_REACH = 368  # The side of the largest box that the pyramid's anchors match, at IoU 0.3.


@dataclass(frozen=True)
class FollowData:
    """The settings under a config's `follow_data`.

    Attributes:
        iters: Times the square root of the number of training images, where `max_iters` is None.
        box_side: The input grows until three boxes in four are at least so many pixels a side.
        max_side: It grows no further than this, nor until a class outgrows the anchors.
    """

    iters: float = 120
    box_side: float = 24
    max_side: int = 640

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not (isinstance(value, int | float) and 0 < value < math.inf):
                raise InputError(f"follow_data.{name} must be a number above 0, not {value!r}.")


def follow_data(cfg: Config, training: Sequence[Record]) -> list[str]:
    """Replace a config's `follow_data`, if it has one, with sizes that suit these images.

    Returns:
        Lines that tell the user what was chosen.
    """
    if (settings := cfg.pop("follow_data", None)) is None:
        return []
    with naming_config_errors():
        rule = FollowData(**settings)
    if cfg.train_cfg.max_iters is None:
        cfg.train_cfg.max_iters = 50 * math.ceil(rule.iters * math.sqrt(len(training)) / 50)
    notes = _follow_boxes(cfg, rule, training)
    sizes = f"{cfg.train_cfg.max_iters} iterations at {input_side(cfg)} pixels"
    return [f"For {len(training)} training images: {sizes}.", *notes]


def _follow_boxes(cfg: Config, rule: FollowData, training: Sequence[Record]) -> list[str]:
    shares = defaultdict(list)
    for record in training:
        for box in record.boxes:
            sides = (box.xmax - box.xmin) / record.width, (box.ymax - box.ymin) / record.height
            shares[box.name].append(sides)
    if not shares:
        return []
    small = math.sqrt(np.quantile(np.concatenate([*shares.values()]).prod(1), 0.25))
    large = max(np.quantile(np.max(own, 1), 0.9) for own in shares.values())
    wanted = _whole_strides(rule.box_side / small)
    side = min(wanted, int(rule.max_side), _STRIDE * int(_REACH / large / _STRIDE))
    enlarge(cfg, side, window=_whole_strides(_ROOM * large * side))
    if (side := input_side(cfg)) >= wanted:
        return []
    return [
        f"A quarter of the boxes are then under {math.ceil(small * side)} pixels a side, and may "
        "be missed. Cut such images into tiles, or raise follow_data.max_side."
    ]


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


def input_side(cfg: Config) -> int:
    """Return the shorter side of that, or the paper's for a config that does not resize."""
    return min(input_scale(cfg) or [CROP_SIZE])


def training_side(cfg: Config) -> int:
    """Return the side of what training sees of an image."""
    windows = (step.get("window") for step in sections(cfg.get("train_dataloader")))
    return min([input_side(cfg), *filter(None, windows)])


def _whole_strides(pixels: float) -> int:
    return _STRIDE * math.ceil(pixels / _STRIDE)
