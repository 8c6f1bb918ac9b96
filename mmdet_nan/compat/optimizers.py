"""torch's fused SGD fails if a parameter gets its first gradient after the others got theirs."""

from typing import Any

import torch


def allow_late_parameters(optimizer: Any) -> None:
    """Give such parameters, as the noise modules are, a momentum of zero to start from."""
    if isinstance(optimizer, torch.optim.SGD) and optimizer.defaults.get("fused"):
        optimizer.register_step_pre_hook(_start_momenta)


def _start_momenta(optimizer: Any, *_: Any) -> None:
    for group in optimizer.param_groups:
        if group["momentum"] and any(optimizer.state.get(p) for p in group["params"]):
            for parameter in group["params"]:
                if parameter.grad is not None and not optimizer.state.get(parameter):
                    optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
