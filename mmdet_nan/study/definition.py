"""What a study compares, read from its small config file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mmengine.config import Config
from mmengine.logging import MMLogger

from mmdet_nan import config_path
from mmdet_nan.datasets.records import Record
from mmdet_nan.engine.config import load_config, read_config
from mmdet_nan.engine.schedule import NO_LENGTH
from mmdet_nan.engine.sizing import follow_data
from mmdet_nan.errors import InputError
from mmdet_nan.evaluation.sweep.protocol import Condition, Levels, Protocol


@dataclass(frozen=True)
class Study:
    """The settings of a study file, and those that only the command gives.

    Attributes:
        rows: Each variant's name and config: a shipped name, or a file beside the study's.
        folds: How many scene-disjoint folds. 0 uses the data's own split.
        only_folds: Run just these, counted from 1.
        seeds: Each row is trained once for each seed and fold.
        noise: As for a sweep, and so is `levels`.
        means: Named sets of noises, whose mean mAP the summary gives. By default each kind.
        backbone: What the shipped rows are built on.
        iters: The length of the longest row's schedule. The others keep their proportion.
    """

    rows: Mapping[str, str]
    folds: int = 3
    only_folds: Sequence[int] = ()
    seeds: Sequence[int] = (0,)
    noise: Sequence[str] | str = "speckle"
    levels: Levels | Mapping[str, Levels] = None
    means: Mapping[str, Sequence[str] | str] | None = None
    backbone: str = "r18"
    iters: int | None = None

    def __post_init__(self) -> None:
        if not (self.rows and self.seeds):
            raise InputError("A study needs at least one of `rows` and one of `seeds`.")
        if not set(self.only_folds) <= set(range(1, self.folds + 1)):
            raise InputError(f"A study of {self.folds} folds has no fold {max(self.only_folds)}.")
        config_path(f"faster_rcnn_{self.backbone}_sonar")
        self.condition_sets  # noqa: B018  Find a typo before the long work.

    @classmethod
    def read(cls, name: str | Path, **overrides: Any) -> "Study":
        """Read a study file, or a shipped study by name. Overrides that are None are left out."""
        cfg = read_config(name)
        settings = {key: value for key, value in cfg.to_dict().items() if not key.startswith("_")}
        known = [field.name for field in fields(cls)]
        if "rows" not in settings or settings.keys() - known:
            raise InputError(f"{name} is not a study, which has `rows` and may have {known[1:]}.")
        beside = {row: Path(cfg.filename).parent / file for row, file in settings["rows"].items()}
        settings["rows"] |= {row: str(path) for row, path in beside.items() if path.is_file()}
        return cls(**settings | {k: v for k, v in overrides.items() if v is not None})

    @property
    def protocol(self) -> Protocol:
        """The conditions under which every row is tested."""
        return Protocol(self.noise, self.levels)

    @property
    def condition_sets(self) -> dict[str, list[Condition]]:
        """The conditions behind each of `means`."""
        protocol, sets = self.protocol, {}
        for name, noise in (self.means or {kind: kind for kind in protocol.kinds}).items():
            kinds = Protocol(noise).kinds
            if absent := set(kinds) - set(protocol.kinds):
                raise InputError(f"The mean {name} has {min(absent)}, which `noise` lacks.")
            sets[name] = [c for c in protocol.conditions if c.noise in kinds]
        return sets

    def configs(
        self, options: Mapping[str, Any] | None = None, training: Sequence[Record] = ()
    ) -> dict[str, Config]:
        """Return each row's config, at the study's backbone and length.

        Args:
            training: The images that a row's `follow_data` goes by.
        """
        with (
            patch.dict(os.environ, NAN_BACKBONE=self.backbone),
            patch.object(MMLogger.get_current_instance(), "disabled", True),  # It logs each use.
        ):
            configs = {row: load_config(file, options) for row, file in self.rows.items()}
        for row, cfg in configs.items():
            if cfg.train_cfg.get("type") != "StagedTrainLoop":
                raise InputError(f"The row {row} needs train_cfg.type='StagedTrainLoop'.")
            follow_data(cfg, training)
            if cfg.train_cfg.max_iters is None:
                raise InputError(f"The row {row} has no length. {NO_LENGTH}")
        longest = max(cfg.train_cfg.max_iters for cfg in configs.values())
        for cfg in configs.values():
            share = cfg.train_cfg.max_iters / (longest or 1)
            cfg.train_cfg.max_iters = max(1, round(share * (self.iters or longest)))
            cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None  # The sweep scores.
        return configs
