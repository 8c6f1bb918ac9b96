"""Reading a config, by path or by name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.config import Config

from mmdet_nan import config_path
from mmdet_nan.compat.devices import avoid_mps
from mmdet_nan.errors import InputError
from mmdet_nan.models import SonarRCNN

_TWO_STAGE = ("FasterRCNN", "FastRCNN", "MaskRCNN", "CascadeRCNN")


def read_config(config: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """Read a file or a shipped config's name, which executes it, and apply `--cfg-options`."""
    path = Path(config) if Path(config).is_file() else Path(config_path(str(config)))
    if path.suffix != ".py":
        raise InputError(f"{path} is not a config, which is a .py file.")
    try:
        cfg = Config.fromfile(path)
        cfg.merge_from_dict(dict(options or {}))
    except Exception as error:  # A config is a program, and can raise anything.
        raise InputError(f"Cannot read the config {path}: {error}") from error
    return cfg


def load_config(config: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """Read a detector's config. A stock two-stage one becomes a `SonarRCNN`, for the fast path."""
    cfg = read_config(config, options)
    if "model" not in cfg:
        raise InputError(f"The config {config} has no `model`.")
    if cfg.model.get("type") in _TWO_STAGE:
        cfg.model.type = "SonarRCNN"
    imports = cfg.setdefault("custom_imports", {}).get("imports", [])
    imports = [imports] if isinstance(imports, str) else imports
    cfg.custom_imports["imports"] = list(dict.fromkeys([*imports, "mmdet_nan"]))
    avoid_mps()
    if is_own_detector(cfg) and cfg.model.get("fast", True):
        _fuse_optimizer(cfg)
    return cfg


@contextmanager
def naming_config_errors() -> Iterator[None]:
    """Around building from a config: a misspelt name or a wrong value is the user's to mend."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, KeyError, ValueError, AssertionError) as error:
        cause = str(error.args[0] if error.args else repr(error)).partition(". Please")[0]
        raise InputError(f"The config has a setting that cannot be used: {cause}") from error


def is_own_detector(cfg: Config) -> bool:
    """Whether the model is a `SonarRCNN`, and so has `pretrained` and `fast`."""
    kind = cfg.model.get("type")
    kind = MODELS.get(kind) if isinstance(kind, str) else kind
    return isinstance(kind, type) and issubclass(kind, SonarRCNN)


def without_noise(model: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of the plain detector within a noise-trained one."""
    plain = deepcopy(model)
    backbone, head = plain["backbone"], plain.get("roi_head", {})
    if backbone.pop("noise_block", None) is not None:
        backbone["type"] = backbone["type"].removeprefix("Noisy")
    if head.get("type") == "NANRoIHead":
        head["type"] = "CascadeRoIHead" if "num_stages" in head else "StandardRoIHead"
        for setting in ("noise", "divergence_weight", "wraps"):
            head.pop(setting, None)
    return plain


def _fuse_optimizer(cfg: Config) -> None:
    optimizer = (cfg.get("optim_wrapper") or {}).get("optimizer", {})
    fusable = optimizer.get("type") in ("SGD", "Adam", "AdamW") and "foreach" not in optimizer
    if fusable and torch.__version__ >= "2.4":
        optimizer.setdefault("fused", True)


def sections(node: Any) -> Iterator[dict[str, Any]]:
    """Yield every dict within a part of a config, the part itself included."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from sections(child)


def differences(old: Any, new: Any, name: str) -> Iterator[str]:
    """Yield the dotted names at which two parts of a config differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from differences(old.get(key), new.get(key), f"{name}.{key}")
    elif old != new:
        yield name
