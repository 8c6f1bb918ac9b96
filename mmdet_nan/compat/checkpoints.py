"""Checkpoints that current torch loads without executing anything from them.

mmengine pickles its log history, as objects and NumPy arrays, into every checkpoint. Since 2.6
torch refuses such files, and the usual cure is to switch its safe loading off.
"""

import pickle
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from mmdet_nan.errors import InputError

_HAS_ALLOW_LIST = torch.__version__ >= "2.6"


def install(checkpoint_module: ModuleType) -> None:
    """Make mmengine, and so `init_detector` and `DetInferencer`, read local files safely."""

    def load_from_local(
        filename: str, map_location: Any
    ) -> dict[str, Any]:  # mmengine logs the name.
        return read_checkpoint(filename, map_location)

    if _HAS_ALLOW_LIST:  # Before, mmengine's own loader works.
        checkpoint_module.CheckpointLoader.register_scheme("", load_from_local, force=True)


def read_checkpoint(filename: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    """Read a torch or safetensors file that holds only tensors, plain data and log history."""
    path = Path(filename).expanduser()
    if not path.is_file():
        raise InputError(f"There is no checkpoint file {path}.")
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        allowed = (
            torch.serialization.safe_globals(_harmless_globals())
            if _HAS_ALLOW_LIST
            else nullcontext()
        )
        with allowed:
            content = torch.load(path, map_location=map_location, weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not a checkpoint, or holds Python objects that could run code when loaded. "
            "If you trust it, save its state_dict alone and use that."
        ) from error
    except (SafetensorError, OSError, RuntimeError, EOFError, LookupError) as error:
        raise InputError(f"{path} is damaged or is not a checkpoint ({error}).") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds a {type(content).__name__}, not a checkpoint.")
    return content


def _history_statistic(owner: Any, name: str) -> Any:
    """Stand in for `getattr`, through which a history's statistics are pickled."""
    from mmengine.logging import HistoryBuffer

    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise pickle.UnpicklingError(f"getattr of {name!r}")
    return getattr(owner, name)


def _harmless_globals() -> list[Any]:
    from mmengine.config import ConfigDict
    from mmengine.logging import HistoryBuffer

    array, scalar = np.zeros(0).__reduce__()[0], np.float64(0).__reduce__()[0]
    numbers = {type(np.dtype(code)) for code in "?bBhHiIlLqQefd"}
    return [
        *numbers,
        *((array, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
        *((scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
        np.ndarray,
        np.dtype,
        ConfigDict,
        HistoryBuffer,
        (_history_statistic, "builtins.getattr"),
    ]
