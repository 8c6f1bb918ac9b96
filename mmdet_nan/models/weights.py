"""Telling a detector's own weights from those that only noise training has."""

import re

from torch import Tensor, nn

_NOT_THE_DETECTOR = re.compile(
    r"(^|\.)(noise_adversaries|noise_block|adversary|fusion|unfolded|num_batches_tracked)(\.|$)"
)


def is_detector_weight(name: str) -> bool:
    """Whether prediction needs this entry of a state dict. Those have mmdet's stock names."""
    return not _NOT_THE_DETECTOR.search(name)


def detector_weights(model: nn.Module) -> dict[str, Tensor]:
    """Return the entries of a model's state dict that prediction needs."""
    return {name: value for name, value in model.state_dict().items() if is_detector_weight(name)}
