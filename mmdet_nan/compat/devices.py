"""mmengine picks Apple's MPS where it finds it, and its own `InstanceData` then refuses it."""

from mmengine.device import utils


def avoid_mps() -> None:
    """Make mmengine choose the CPU instead."""
    if utils.DEVICE == "mps":
        utils.DEVICE = "cpu"
