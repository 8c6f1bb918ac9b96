"""Noise-robust object detection in sonar images, for MMDetection.

Importing the package adds its modules to mmdet's registries. It imports neither torch nor mmdet
itself, so that commands which need neither start at once.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmdet_nan import compat
from mmdet_nan.errors import InputError

if TYPE_CHECKING:
    from mmdet_nan.engine.detector import Detector
    from mmdet_nan.engine.training import train

__all__ = ["Detector", "InputError", "config_path", "train"]
__version__ = "0.1.0"

DEFAULT_CONFIG = "faster_rcnn_sonar_robust"

compat.install(
    MODELS=["mmdet_nan.models"],
    DATASETS=["mmdet_nan.datasets.dataset"],
    DATA_SAMPLERS=["mmdet_nan.datasets.sampler"],
    TRANSFORMS=[
        "mmdet_nan.datasets.augmentation",
        "mmdet_nan.datasets.loading",
        "mmdet_nan.datasets.noise_transforms",
        "mmdet_nan.datasets.sonar_transforms",
    ],
    METRICS=["mmdet_nan.evaluation.metric"],
    LOOPS=["mmdet_nan.engine.schedule", "mmdet_nan.evaluation.sweep.loop"],
    PARAM_SCHEDULERS=["mmdet_nan.engine.schedule"],
    RUNNERS=["mmdet_nan.engine.runner"],
)


def __getattr__(name: str) -> Any:
    """Import `Detector` and `train`, and with them torch, only when they are asked for."""
    if not (module := {"Detector": "detector", "train": "training"}.get(name)):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    compat.require_libraries()
    return getattr(import_module(f"{__name__}.engine.{module}"), name)


def config_path(name: str) -> str:
    """Return the file of a shipped config, for `_base_` or `Config.fromfile`.

    Args:
        name: Its name, with or without ".py", such as "faster_rcnn_r18_nan_sonar".
    """
    package = Path(__file__).parent
    installed = package / "configs"
    folder = installed if installed.is_dir() else package.parent / "configs"
    shipped = {path.stem: path for path in folder.rglob("*.py")}
    if (stem := name.removesuffix(".py")) not in shipped:
        names = ", ".join(sorted(path.stem for path in folder.glob("*.py")))
        raise InputError(f"{name} is neither a file nor a shipped config. Shipped: {names}.")
    return str(shipped[stem])
