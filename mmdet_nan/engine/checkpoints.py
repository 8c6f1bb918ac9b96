"""Loading a detector's weights so that none is silently left random."""

from pathlib import Path
from typing import Any

from torch import nn

from mmdet_nan.errors import InputError
from mmdet_nan.models.weights import detector_weights, is_detector_weight

_CLASS_LAYERS = ("fc_cls.", "fc_reg.", "conv_logits.")


def load_weights(
    model: nn.Module, checkpoint: dict[str, Any], source: str | Path, new_classes: bool = False
) -> None:
    """Load a checkpoint that has every weight of the detector. Noise modules are optional.

    Args:
        new_classes: Layers sized by the number of classes may differ, and then start afresh.
    """
    state = checkpoint.get("state_dict", checkpoint)
    state = {name.removeprefix("module."): value for name, value in state.items()}
    for name, own in detector_weights(model).items():
        if name in state and state[name].shape == own.shape:
            continue
        if not (new_classes and name in state and any(layer in name for layer in _CLASS_LAYERS)):
            fault = "has another shape" if name in state else "is missing"
            raise InputError(f"{source} is not a checkpoint of this config: {name} {fault}.")
        del state[name]
    extra = model.load_state_dict(state, strict=False).unexpected_keys
    if foreign := [name for name in extra if is_detector_weight(name)]:
        raise InputError(f"{source} is not a checkpoint of this config, which has no {foreign[0]}.")


def widen_optimizer_state(model: nn.Module, checkpoint: dict[str, Any]) -> None:
    """Make room for the parameters of noise modules, in the state of a run that had none."""
    optimizer, names = checkpoint["optimizer"], [name for name, _ in model.named_parameters()]
    known = [index for index, name in enumerate(names) if name in checkpoint["state_dict"]]
    if len(known) < len(names):
        [group] = optimizer["param_groups"]
        optimizer["state"] = {known[old]: state for old, state in optimizer["state"].items()}
        group["params"] = list(range(len(names)))


def stored_classes(checkpoint: dict[str, Any]) -> tuple[str, ...] | None:
    """Return the class names that mmengine recorded in a checkpoint, if it did."""
    classes = checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes")
    return tuple(classes) if classes else None
