"""Where mmengine takes a device that it cannot use."""

from typing import Any
from unittest.mock import patch

from mmengine.device import utils
from mmengine.dist import init_dist


def avoid_mps() -> None:
    """Make mmengine choose the CPU over Apple's MPS, which its own `InstanceData` refuses."""
    if utils.DEVICE == "mps":
        utils.DEVICE = "cpu"


def init_dist_on_cpu(launcher: str, **settings: Any) -> None:
    """Join over gloo. mmengine would select a GPU whatever the backend."""
    with patch("torch.cuda.set_device"):
        init_dist(launcher, **settings | {"backend": "gloo"})
