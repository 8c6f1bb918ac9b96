"""mmengine's runner, made safe with checkpoints and quiet at the start."""

import logging
import os
import re
from itertools import count
from pathlib import Path
from typing import Any

from mmdet.registry import RUNNERS
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import master_only
from mmengine.hooks import LoggerHook
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import CheckpointLoader, Runner

from mmdet_nan.compat.checkpoints import read_checkpoint
from mmdet_nan.compat.optimizers import allow_late_parameters
from mmdet_nan.engine.binding import bind_own_data
from mmdet_nan.engine.checkpoints import load_weights, widen_optimizer_state
from mmdet_nan.engine.config import naming_config_errors
from mmdet_nan.engine.hooks import (
    FiniteLossHook,
    InputScaleHook,
    LeakHook,
    PlainCheckpointHook,
    SaveOnStopHook,
)
from mmdet_nan.engine.run import CONFIG_FILE

_RUNNERS = count()
_FOR_EACH_WEIGHT = re.compile("paramwise_options|is skipped since its requires_grad")


@RUNNERS.register_module()
class SonarRunner(Runner):
    """A runner whose checkpoints are whole, hold no pickled objects, and never follow a NaN."""

    def __init__(self, **settings: Any) -> None:
        # Runners in one process share a logger or visualizer of the same name, and so its folder.
        if number := next(_RUNNERS):
            settings["experiment_name"] = f"{settings.get('experiment_name') or 'run'}_{number}"
            if isinstance(visualizer := settings.get("visualizer"), dict):
                settings["visualizer"] = {**visualizer, "name": f"visualizer_{number}"}
        super().__init__(**settings)
        self.register_hook(FiniteLossHook(), "HIGHEST")
        self.register_hook(PlainCheckpointHook(), "LOWEST")
        self.register_hook(InputScaleHook())
        self.register_hook(LeakHook(), "HIGHEST")
        if self.rank == 0:
            self.logger.handlers[0].setLevel(settings.get("log_level", "INFO"))
        else:  # After a test, this hook would write one file from every rank.
            self._hooks[:] = [hook for hook in self.hooks if not isinstance(hook, LoggerHook)]

    @classmethod
    def from_cfg(cls, cfg: Config) -> "SonarRunner":
        """Build the runner. Under mmdet's own scripts, the classes are read from the data here."""
        bind_own_data(cfg)
        with naming_config_errors():
            return super().from_cfg(cfg)

    def train(self) -> Any:
        with naming_config_errors():
            self._train_loop = self.train_loop
            self.optim_wrapper: Any = self.build_optim_wrapper(self.optim_wrapper)
        self.register_hook(stopper := SaveOnStopHook(), "LOWEST")
        try:
            return super().train()
        finally:
            stopper.release()

    @property
    def detector(self) -> Any:
        """The model, without its distributed wrapper."""
        return self.model.module if is_model_wrapper(self.model) else self.model

    def build_logger(self, *args: Any, **settings: Any) -> MMLogger:
        """The pages about environment, config, hooks and rates go to the log file alone."""
        logger = super().build_logger(*args, **settings)
        logger.handlers[0].setLevel(logging.ERROR)
        logger.handlers[0].addFilter(lambda record: not _FOR_EACH_WEIGHT.search(str(record.msg)))
        # mmengine warns about its own use of FileClient.
        logger.addFilter(lambda record: "deprecated in future" not in str(record.msg))
        return logger

    def wrap_model(self, model_wrapper_cfg: Any, model: Any) -> Any:
        """mmengine's default wrapper assumes a GPU."""
        if self.distributed and model_wrapper_cfg is None and get_device() == "cpu":
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(
                model, broadcast_buffers=False, find_unused_parameters=unused
            )
        return super().wrap_model(model_wrapper_cfg, model)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        built = super().build_optim_wrapper(optim_wrapper)
        if built is not optim_wrapper:
            allow_late_parameters(getattr(built, "optimizer", None))
        return built

    def _init_model_weights(self) -> None:
        """Fetch no ImageNet weights where a checkpoint is about to replace them."""
        if self._load_from and hasattr(self.detector, "pretrained"):
            self.detector.pretrained = None
        super()._init_model_weights()

    @property
    def keeps_files(self) -> bool:
        """False in a scratch folder, where formatting the config would be a second wasted."""
        return not self.cfg.get("work_dir_is_temporary")

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        if self.keeps_files:
            super()._log_env(env_cfg)

    @master_only
    def dump_config(self) -> None:
        """Never over an earlier config: that of a run being resumed, or tested into its folder."""
        if self.keeps_files and not (path := Path(self.work_dir) / CONFIG_FILE).exists():
            self.cfg.dump(path)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **settings: Any) -> None:
        partial = Path(out_dir) / f"{filename}.partial"
        try:
            super().save_checkpoint(out_dir, partial.name, *args, **settings)
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(Path(out_dir) / filename)
        finally:
            partial.unlink(missing_ok=True)

    def load_checkpoint(self, filename: str, map_location: Any = "cpu") -> dict[str, Any]:
        read = CheckpointLoader.load_checkpoint if "://" in filename else read_checkpoint
        checkpoint = read(filename, map_location)
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        fine_tuning = self._train_loop is not None and not self._resume
        load_weights(self.detector, checkpoint, filename, new_classes=fine_tuning)
        if self._resume and "optimizer" in checkpoint:
            widen_optimizer_state(self.detector, checkpoint)
        self._has_loaded = True
        return checkpoint
