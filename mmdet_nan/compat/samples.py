"""Two facts that mmdet's datasets know and do not pass on. Importing this module passes them on.

A transform cannot tell a training pipeline from a test pipeline, so noise would be either
repeatable or fresh in both. A metric cannot tell whether LoadAnnotations ran before Resize, so
VOCMetric silently compares resized boxes with predictions in the original frame.
"""

from collections.abc import Callable
from typing import Any

from mmdet.datasets.transforms import PackDetInputs
from mmengine.dataset import BaseDataset
from wrapt import patch_function_wrapper


def is_training(results: dict) -> bool:
    """Say whether a pipeline's input came from a dataset that is not in test mode."""
    return not results.get("test_mode", True)


@patch_function_wrapper(BaseDataset, "get_data_info")
def _tell_mode(get: Callable[..., dict], dataset: BaseDataset, args: Any, kwargs: Any) -> dict:
    return get(*args, **kwargs) | {"test_mode": dataset.test_mode}


@patch_function_wrapper(PackDetInputs, "transform")
def _keep_annotations(pack: Callable[..., dict], _: PackDetInputs, args: Any, kwargs: Any) -> dict:
    """No stock transform moves `instances`, so they stay in the frame of the predictions."""
    packed = pack(*args, **kwargs)
    results = args[0] if args else kwargs["results"]
    if results.get("test_mode"):
        kept = {key: results[key] for key in ("instances", "flip") if key in results}
        packed["data_samples"].set_metainfo(kept)
    return packed
