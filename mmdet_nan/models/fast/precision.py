"""Which number type the dense layers run in."""

from functools import cache

import torch
from torch import Tensor


@cache
def has_bf16(device: torch.device) -> bool:
    """Whether the device computes in bf16 natively. Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return (
        device.type == "cpu"
        and torch.__version__ >= "2.5"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def compute_type(x: Tensor) -> torch.dtype:
    """Return the type in which a CPU convolution on `x` runs here, under autocast or not."""
    if has_bf16(x.device) and torch.is_autocast_enabled("cpu"):
        return torch.get_autocast_dtype("cpu")
    return x.dtype
