"""A padded 3x3 convolution over 4x4 maps, in 37 matrix products in place of 100.

With one row and one column of zeros added, such a map can wrap around, and the convolution is a
product of 5x5 Fourier transforms. Those of real maps have one real term and 12 complex ones, and a
complex product takes three real ones. Unlike Winograd's, these transforms are well conditioned: in
bf16 the error is twice that of the direct convolution.

Shapes: R maps with C channels in and K out; T = 37 terms.
"""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from mmdet_nan.models.fast.precision import compute_type

_SIDE = 4
_FEWEST_MAPS = 32


def is_faster(x: Tensor, conv: nn.Conv2d) -> bool:
    """Whether `conv` is such a convolution of x, and saves more than its larger weights cost.

    They are four times the size, which does not pay where products are cheap for their bytes: in
    bf16 with AMX, and in float32 with AVX-512.
    """
    settings = conv.kernel_size, conv.padding, conv.stride, conv.dilation, conv.groups
    return (
        x.shape[2:-1] == (_SIDE, _SIDE)
        and x.shape[-1] >= _FEWEST_MAPS
        and settings == ((3, 3), (1, 1), (1, 1), (1, 1), 1)
        and _products_are_dear(compute_type(x))
    )


def _products_are_dear(dtype: torch.dtype) -> bool:
    if dtype == torch.bfloat16:
        return not torch.cpu._is_amx_tile_supported()
    return torch.backends.cpu.get_cpu_capability() == "AVX2"


def transform_weight(weight: Tensor, dtype: torch.dtype) -> Tensor:
    """(K, C, 3, 3) to (T, K, C)."""
    taps = weight.permute(2, 3, 0, 1).to(dtype, memory_format=torch.contiguous_format, copy=True)
    return (_transforms(dtype)[1] @ taps.view(9, -1)).view(-1, *weight.shape[:2])


def convolve(x: Tensor, weight: Tensor) -> Tensor:
    """Map (1, C, 4, 4, R) to (1, K, 4, 4, R), with a weight from `transform_weight`."""
    forward, _, back = _transforms(x.dtype)
    maps = x.movedim(1, -1)
    terms = (forward @ maps.reshape(_SIDE**2, -1)).view(-1, *maps.shape[3:])
    products = _Products.apply(terms, weight)
    return (back @ products.flatten(1)).view(*maps.shape[:4], -1).movedim(-1, 1)


class _Products(torch.autograd.Function):
    """`terms @ weight.mT`. Autograd's gradient of the weight would be transposed, and be copied."""

    @staticmethod
    def forward(ctx: Any, terms: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(terms, weight)
        return terms @ weight.mT

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (terms, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        return grad @ weight if wanted[0] else None, grad.mT @ terms if wanted[1] else None


@cache
@torch.inference_mode(False)  # Training may follow a prediction.
def _transforms(dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Return the matrices for maps (T, 16), for kernels (T, 9) and for the way back (16, T)."""
    period = _SIDE + 1
    steps = torch.arange(period) - period // 2
    frequencies = torch.cartesian_prod(steps, steps)[period**2 // 2 :]  # The others are conjugates.

    def waves(positions: Tensor) -> Tensor:
        phase = frequencies @ torch.cartesian_prod(positions, positions).T
        return torch.exp(phase.double() * (2j * math.pi / period))

    x, w = waves(torch.arange(_SIDE)), waves(1 - torch.arange(3))
    y = x.conj() * (2 / period**2)
    # (a + ib)(c + id) = a(d - c) i - b(c + d) + (a + b)c (1 + i), and the constant term is ac.
    matrices = (
        [x.real, x.imag[1:], (x.real + x.imag)[1:]],
        [w.real[:1], (w.imag - w.real)[1:], (w.real + w.imag)[1:], w.real[1:]],
        [y.real[:1] / 2, -y.imag[1:], -y.real[1:], (y.real - y.imag)[1:]],
    )
    forward, kernel, back = (torch.cat(rows).to(dtype) for rows in matrices)
    return forward, kernel, back.T.contiguous()
