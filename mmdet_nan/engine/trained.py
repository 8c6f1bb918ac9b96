"""A trained detector on disk: a run folder, or a config with a checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmdet_nan.compat.checkpoints import read_checkpoint
from mmdet_nan.engine.binding import fit_heads
from mmdet_nan.engine.checkpoints import stored_classes
from mmdet_nan.engine.config import load_config
from mmdet_nan.engine.run import Run
from mmdet_nan.engine.sizing import enlarge
from mmdet_nan.errors import InputError


@dataclass(frozen=True)
class Trained:
    """A config whose heads and input size fit the checkpoint.

    Attributes:
        classes: None for a checkpoint that does not name them.
        run: The run that the checkpoint, or else the config, lies in, if any.
    """

    cfg: Config
    checkpoint: Path
    content: dict[str, Any]
    classes: tuple[str, ...] | None
    run: Run | None

    @classmethod
    def open(
        cls,
        source: str | Path,
        checkpoint: str | Path | None = None,
        cfg_options: Mapping[str, Any] | None = None,
    ) -> "Trained":
        """Read `RUN`, `RUN CHECKPOINT` or `CONFIG CHECKPOINT`."""
        if checkpoint is None and Path(source).is_file():
            raise InputError(
                f"{source} is a file. Give a run folder, or a config and a checkpoint."
            )
        if checkpoint is None or Path(source).is_dir():
            run = Run.open(source)
            source, checkpoint = run.config, checkpoint or run.checkpoint
        else:
            run = Run(Path(checkpoint).parent)
            run = run if run.exists else Run(Path(source).parent)
        cfg, content = load_config(source, cfg_options), read_checkpoint(checkpoint)
        if classes := stored_classes(content):
            fit_heads(cfg, classes)
        if cfg.get("follow_data") and (scale := content.get("meta", {}).get("input_scale")):
            enlarge(cfg, max(scale))
        content.pop("optimizer", None)
        return cls(cfg, Path(checkpoint), content, classes, run if run.exists else None)
